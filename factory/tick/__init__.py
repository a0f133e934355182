"""Reap, look, plan, apply."""
