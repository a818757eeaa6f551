"""Reading the logs that agents leave behind, as trajectories."""
