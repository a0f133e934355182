"""The factory's own clone of each project, and the checkouts that runs work in."""
