"""The checks of the audit. Each is a function from a Case to Findings."""
