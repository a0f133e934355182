"""Where a project's base branch lives, and how it is moved."""
