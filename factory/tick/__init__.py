"""Reap, look, plan, apply."""

from factory.tick.tick import tick

__all__ = ["tick"]
