"""Anything slow is a run: a job is assembled, supervised and recorded."""
