"""Keeping GitHub and the log in step. The log is the truth: GitHub is told what it says, and asked only for news."""
