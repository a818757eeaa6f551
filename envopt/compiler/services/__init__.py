"""Compiling tool services: a cheatsheet, a shell command for the tools, compact results and a brief."""
