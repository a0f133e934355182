"""The agent CLIs that can do a role's work."""
