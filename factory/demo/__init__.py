"""The whole flow on a sample project, against a scripted model."""
