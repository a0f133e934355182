"""A stand-in for the supervisor: one real checkout, one real sandbox, and a record of all that a runtime reports."""

import asyncio
import subprocess
from contextlib import contextmanager, suppress

import psutil

from factory import runtimes
from factory.domain.config import RuntimeConfig
from factory.domain.packet import Criterion, Packet, TaskBrief
from factory.domain.usage import Allowance, Usage
from factory.guard.policy import Decision
from factory.host.sandbox import Spec, open_box
from factory.runtimes.base import Turn
from factory.runtimes.claude.program import bundled

KEY = "dummy-key-that-stays-outside"
PACKET = Packet(
    role="coder",
    run="R-00001",
    goal=None,
    task=TaskBrief("T-0001", "Greet", "Say hello.", (Criterion("C1", "It greets."),)),
    instructions="You are the coder.",
    prompt="The whole task.",
    follow_up="Only the findings.",
    schema={"type": "object", "properties": {"summary": {"type": "string"}}, "required": ["summary"]},
)


class Bench:
    def __init__(self, workspace, model):
        self.workspace, self.model = workspace, model
        self.checkout = workspace / "checkout"
        self.checkout.mkdir(parents=True)
        self.git("init", "-q")
        self.config = RuntimeConfig(command=(str(bundled()),), base_url=model.url)
        self.sandboxed, self.ports, self.readable = True, (), ()
        self.entries, self.sessions, self.windows = [], [], []
        self.usage = Usage()
        self.inbox = asyncio.Queue()

    def git(self, *arguments):
        return subprocess.check_output(["git", *arguments], cwd=self.checkout, text=True).strip()

    def texts(self, kind):
        return [entry.text for entry in self.entries if entry.kind == kind]

    def run(self, text=PACKET.prompt, *, meanwhile=None, **terms):
        """One turn. `meanwhile` is a coroutine function that is given the running turn."""
        defaults = {"packet": PACKET, "allowance": Allowance(5, 10**6), "tools": ("Bash", "Read", "Edit", "Write")}
        turn = Turn(text=text, **{"patience": 30, **defaults, **terms})
        runtime = runtimes.load(self.config)
        self._strangers = set(psutil.Process().children())

        async def converse(box):
            self.inbox = asyncio.Queue()
            async with asyncio.timeout(120):
                task = asyncio.create_task(runtime.converse(turn, box, self))
                if meanwhile:
                    await meanwhile(task)
                return await task

        with self._box(runtime.needs(turn)) as box:
            return asyncio.run(converse(box))

    async def until(self, condition):
        while not condition():
            await asyncio.sleep(0.01)

    async def appearance(self, name):
        await self.until((self.checkout / name).exists)

    def has_saved_the_prompt(self):
        """Claude Code and Codex write their conversations down in the background, among other records."""
        lines = [line for log in self.workspace.glob("agent/**/*.jsonl") for line in log.read_bytes().split(b"\n")[:-1]]
        return any(b'"role":"user"' in line and PACKET.prompt.encode() in line for line in lines)

    def processes(self):
        """Those of the running turn, and none that another test's fixture has started."""
        found = set(psutil.Process().children()) - self._strangers
        for child in list(found):
            with suppress(psutil.NoSuchProcess):
                found.update(child.children(recursive=True))
        return found

    def kill(self, name):
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                if process.name() == name:
                    process.kill()

    @contextmanager
    def _box(self, needs):
        mounts = [(host, inside, True) for inside, host in needs.mounts.items()]
        # No host is allowed, whatever the runtime asks: tests reach only their own model.
        spec = Spec(
            self.workspace,
            self.sandboxed,
            readable=(*needs.readable, *self.readable),
            env=needs.env,
            model=needs.model,
            mounts=mounts,
            ports=self.ports,
        )
        with open_box(spec) as box:
            yield box

    def record(self, entry):
        self.entries.append(entry)

    def session(self, session):
        self.sessions.append(session)

    def spent(self, usage):
        self.usage += usage

    def stirred(self):
        pass

    def window(self, window):
        self.windows.append(window)

    def permit(self, call):
        return Decision(True, "Anything goes.")

    async def message(self):
        return await self.inbox.get()
