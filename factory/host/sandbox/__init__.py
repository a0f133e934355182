"""The boundary around everything that runs an agent's code. docs/sandbox.md describes what is inside."""

from factory.host.sandbox.box import Box, Socket, open_box, probe, sweep
from factory.host.sandbox.bridge import SERVICES_FAILED
from factory.host.sandbox.spec import DUMMY_KEY, ModelEndpoint, Mount, SandboxError, Spec

__all__ = [
    "DUMMY_KEY",
    "SERVICES_FAILED",
    "Box",
    "ModelEndpoint",
    "Mount",
    "SandboxError",
    "Socket",
    "Spec",
    "open_box",
    "probe",
    "sweep",
]
