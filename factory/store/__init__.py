"""The append-only log and the views that are derived from it."""

from factory.store.store import Store

__all__ = ["Store"]
