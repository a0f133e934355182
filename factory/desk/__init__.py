"""What the owner can do to a factory. The CLI parses, calls one of these, and prints."""

from factory.desk.desk import Desk

__all__ = ["Desk"]
