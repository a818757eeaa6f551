"""What can be done with a stored run of any pipeline: resume, report, watch, and apply its layer."""
