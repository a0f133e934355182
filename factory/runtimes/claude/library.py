"""Loads claude-agent-sdk without the `mcp` package, which is nine tenths of its import time and most of its memory.

The SDK needs that package only to serve tools from this process, and the factory serves none: a role's MCP servers
are started by Claude Code itself. So while the SDK is imported, an empty module stands in for it.
"""

import sys
import threading
from importlib import import_module
from types import ModuleType

SDK = "claude_agent_sdk"
_UNUSED = ("mcp", "mcp.server", "mcp.shared", "mcp.shared.memory", "mcp.shared.message", "mcp.types")
_loading = threading.Lock()


class _Placeholder:
    """The SDK's modules may name it in a type, or derive a class from it."""

    def __init_subclass__(cls, **_: object) -> None: ...


class _Absent(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        return sys.modules.get(f"{self.__name__}.{name}", _Placeholder)


def load() -> None:
    """Call this before importing the SDK. It waits for a load that another thread has begun."""
    with _loading:
        if SDK in sys.modules or "mcp" in sys.modules:
            return
        sys.modules.update({name: _Absent(name) for name in _UNUSED})
        try:
            import_module(SDK)
        except Exception:  # A newer SDK wants more of `mcp`. The import that follows gets the real one.
            _forget(SDK)
        finally:
            _forget("mcp")


def _forget(package: str) -> None:
    for name in list(sys.modules):
        if name.partition(".")[0] == package:
            del sys.modules[name]
