"""Settings of Python itself, for the factory's own processes."""

import atexit
import gc


def collect_rarely() -> None:
    """Most objects come from imports and never die. Searching them, then and at exit, is a quarter of a short run."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
