"""What can be done with a stored run of any pipeline: resume it, report on it and watch it."""
