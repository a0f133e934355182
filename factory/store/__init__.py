"""The append-only log and the views that are derived from it."""
