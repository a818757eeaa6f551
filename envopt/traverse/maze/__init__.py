"""Mazes by the rules of AGI Maze: engine, generator, explorer and environment."""
