"""Claude Code as an agent. Only `conversation` uses the SDK, and only once `library` has loaded it."""
