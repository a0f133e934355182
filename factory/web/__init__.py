"""The read-only web UI. Its templates and static files are in web/."""
