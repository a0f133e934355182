"""The `factory` command. Each command parses, calls the library and prints; only the one that is used is imported."""

from factory.cli.root import main

__all__ = ["main"]
