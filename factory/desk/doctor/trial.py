"""One small turn of a runtime in a scratch checkout, under the same sandbox and guard as a run."""

import asyncio
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from factory import runtimes
from factory.domain.config import Config, RuntimeConfig
from factory.domain.errors import FactoryError
from factory.domain.packet import Packet, TaskBrief
from factory.domain.transcript import Entry
from factory.domain.usage import Allowance, Usage, Window
from factory.git.process import isolated_environment
from factory.guard.policy import Decision, Scope, ToolCall, decide
from factory.guard.roles import load_role
from factory.host.sandbox import Spec, open_box
from factory.runtimes.base import Turn

PATIENCE = 120
ALLOWANCE = Allowance(0.25, 100_000)
ANSWER = {"decision": "hold", "reason": "A trial."}
_PROMPT = 'This is a test of the connection. Use no tool. Your result is {"decision": "hold", "reason": "A trial."}'
_SCHEMA = {"type": "object", "properties": {key: {"type": "string"} for key in ANSWER}, "required": list(ANSWER)}
_PACKET = Packet("judge", "R-00000", None, TaskBrief("T-0000", "A trial", _PROMPT, ()), "", _PROMPT, "", _SCHEMA)


@dataclass
class Witness:
    """The trial's `Observer`."""

    scope: Scope
    denied: list[ToolCall] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    files: list[str] = field(default_factory=list)
    """What the checkout held at the end."""

    def permit(self, call: ToolCall) -> Decision:
        if not (decision := decide(self.scope, call)).allowed:
            self.denied.append(call)
        return decision

    def spent(self, usage: Usage) -> None:
        self.usage += usage

    def record(self, entry: Entry) -> None: ...

    def session(self, session: str) -> None: ...

    def stirred(self) -> None: ...

    def window(self, window: Window) -> None: ...

    async def message(self) -> str:
        return await asyncio.Future[str]()


def hold(config: Config, settings: RuntimeConfig, tools: tuple[str, ...]) -> Witness:
    """Raises a `FactoryError`, with the provider's own words if it refused."""
    turn = Turn(_PACKET, _PROMPT, ALLOWANCE, PATIENCE, model="light", tools=tools)
    runtime = runtimes.load(settings)
    needs = runtime.needs(turn)
    with tempfile.TemporaryDirectory(prefix="factory-trial-") as folder:
        checkout = Path(folder, "checkout")
        subprocess.run(["git", "init", "--quiet", checkout], env=isolated_environment(), capture_output=True)
        spec = Spec(
            Path(folder),
            enabled=config.sandbox == "on",
            readable=needs.readable,
            network=needs.hosts,
            env=needs.env,
            model=needs.model,
            mounts=[(host, inside, True) for inside, host in needs.mounts.items()],
        )
        with open_box(spec) as box:
            scope = Scope(
                load_role("reviewer"), box.checkout, box.home, box.tmp, dict(box.mounts.items()), private=(box.agent,)
            )
            witness = Witness(scope)
            try:
                reply = asyncio.run(asyncio.wait_for(runtime.converse(turn, box, witness), PATIENCE))
            except TimeoutError:
                raise FactoryError(f"There was no answer in {PATIENCE} s. Check the network and `base_url`.") from None
        witness.files = [entry.name for entry in checkout.iterdir()]
    if reply.result is None:
        raise FactoryError("The agent ended without a result. Check the runtime's `command` and `models`.")
    return witness
