"""Claude Code as an agent. Only `conversation` imports the SDK, which is slow to load."""
