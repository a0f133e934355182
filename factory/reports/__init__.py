"""Read models, shared by the CLI and the web UI."""
