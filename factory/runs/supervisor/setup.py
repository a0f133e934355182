"""Makes a checkout ready to run: the project's `setup`, then the owner's ignored files."""

import hashlib
import os
import time
from pathlib import Path

import msgspec

from factory.domain.checks import Step
from factory.domain.errors import BadInput
from factory.host import atomic
from factory.host.sandbox.spec import INSIDE
from factory.runs.supervisor import files, litter
from factory.runs.supervisor.cache import MANIFEST, Cache, Entry, History, Reads, words
from factory.runs.supervisor.shell import Shell
from factory.runs.supervisor.workspace import Workspace

_UNTRACKED = ("--others", "--directory")
_PATHS_AT_ONCE = 500


class Setup:
    def __init__(self, workspace: Workspace, command: str | None, shell: Shell) -> None:
        self._workspace, self._command, self._shell = workspace, command, shell
        # Beside the checkout, where no sandbox can write.
        self._stamp = workspace.root / "set-up"
        self._copied = workspace.root / "copied"
        self._made = workspace.root / "made"

    def ensure(self, *, new: bool) -> Step | None:
        """Set up a `new` checkout, or a used one whose manifests have changed. None if nothing had to be done."""
        step = None
        if new:
            self._stamp.unlink(missing_ok=True)
            self._copied.unlink(missing_ok=True)
            leftovers = self._ignore_litter() if self._workspace.source.branch else []
            step = self._first(self._command) if self._command else None
            self._overlook(leftovers)
            if self._workspace.source.branch:
                litter.write_names(self._made, litter.unknown(self._workspace))
        elif self._command and not (self._stamp.exists() and self._stamp.read_text() == self._manifests()):
            return self.again()
        self._finish(step)
        return step

    def again(self) -> Step | None:
        """Run it on a coder's tree as that stands. What it changes, a lock file say, is the coder's to commit."""
        step = None
        if self._command:
            self._stamp.unlink(missing_ok=True)
            self._take_out()
            self._overlook(litter.tracked(self._workspace.paths()))
            before, coders = self._workspace.paths(*_UNTRACKED), self.hidden()
            try:
                step = self._run(self._workspace, self._command)
            finally:
                made = set(self._workspace.paths(*_UNTRACKED, "--exclude-standard")) - set(before)
                self._workspace.repository.exclude(sorted(name for name in made if not MANIFEST.search(name)))
                litter.write_names(self._made, set(litter.unknown(self._workspace)).difference(coders))
        self._finish(step)
        return step

    def hidden(self) -> list[str]:
        """A coder's untracked files that neither the set-up nor the check is known to make. Git may not show them."""
        made, copied = set(litter.read_names(self._made)), tuple(f"{name}/" for name in self.copied())
        unknown = litter.unknown(self._workspace)
        return [name for name in unknown if name not in made and not f"{name}/".startswith(copied)]

    def _ignore_litter(self) -> list[str]:
        """Returns what ignoring cannot hide, since the project tracks it. No agent has been in this `.git` yet."""
        checkout = self._workspace.checkout
        paths = [path for path, _ in History(checkout).files(self._workspace.source.commit)]
        (info := checkout / ".git/info").mkdir(exist_ok=True)
        patterns = litter.patterns(paths, self._workspace.site.cache)
        (info / "exclude").write_bytes(os.fsencode("".join(f"{pattern}\n" for pattern in patterns)))
        return litter.tracked(paths)

    def _overlook(self, paths: list[str]) -> None:
        for start in range(0, len(paths), _PATHS_AT_ONCE):
            self._workspace.git("update-index", "--assume-unchanged", "--", *paths[start : start + _PATHS_AT_ONCE])

    def _finish(self, step: Step | None) -> None:
        if step and step.passed and self._workspace.source.branch:
            self._stamp.write_text(self._manifests())
        self._copy_in()

    def _first(self, command: str) -> Step:
        workspace = self._workspace
        # Without the sandbox each checkout has a path of its own, and an editable install would point at another's.
        if workspace.source.sandboxed and (step := self._from_cache(command)):
            return step
        try:
            return self._run(workspace, command)
        finally:
            workspace.repository.exclude(workspace.paths(*_UNTRACKED, "--exclude-standard"))
            workspace.git("reset", "--hard", "--quiet", workspace.source.commit)

    def _from_cache(self, command: str) -> Step | None:
        """None if this checkout needs a set-up of its own."""
        workspace, source, started = self._workspace, self._workspace.source, time.monotonic()
        cache, history = Cache(workspace.site.cache), History(workspace.checkout)
        key = history.key(command, source.commit)
        base_key = key if source.commit == source.base else history.key(command, source.base)

        def serves(entry: Entry, since: str) -> bool:
            return history.has(since) and entry.survives(history.changes(since, source.commit))

        with cache.locked(self._shell.stop):
            entry = cache.find(key)
            hit = entry is not None and serves(entry, entry.commit)
            if not hit and key == base_key and (entry is None or serves(entry, source.base)):
                step = self._fill(cache, key, command)
                if not step.passed and source.commit == source.base:
                    return step
                entry = cache.find(key)
                hit = entry is not None and serves(entry, entry.commit)
            if entry and hit:
                workspace.repository.exclude(entry.products)
                cache.restore(key, workspace.root)
                return Step("setup", command, 0, round(time.monotonic() - started, 3))
            if entry or cache.find(base_key):
                cache.lend_downloads(key if entry else base_key, workspace.root)
        return None

    def _fill(self, cache: Cache, key: str, command: str) -> Step:
        """Set the base up, in a workspace of its own that no agent's code has touched."""
        source, history = self._workspace.source, History(self._workspace.checkout)
        source = msgspec.structs.replace(source, commit=source.base, branch=None)
        try:
            with Workspace(source, self._workspace.site._replace(workspace=cache.staging)) as base:
                base.prepare(reuse=False)
                reads = Reads(base.checkout, [path for path, _ in history.files(source.base)])
                step = self._run(base, command)
                if step.passed:
                    inputs = reads.inputs()  # Before our own git reads anything.
                    products = tuple(base.paths(*_UNTRACKED))
                    named = words(command).union(*map(words, history.texts(source.base, inputs or ())))
                    cache.store(key, Entry(source.base, time.time(), products, inputs, reads.folders, named))
                return step
        finally:
            files.remove(cache.staging)

    def _run(self, workspace: Workspace, command: str) -> Step:
        """The network is open, so the agent's own folder, with its login and conversations, is covered."""
        empty = workspace.root / "empty"
        files.renew(empty)
        with workspace.open(network="open", mounts=[(empty, INSIDE["agent"], False)]) as box:
            return self._shell.run(workspace, box, "setup", command)

    def _manifests(self) -> str:
        """A digest of the command and the working tree's manifests, committed or not."""
        workspace = self._workspace
        listed = {
            name for name in workspace.paths("--cached", "--others", "--exclude-standard") if MANIFEST.search(name)
        }
        digest = hashlib.sha256(ascii(self._command).encode())
        for name in sorted(listed):
            if (path := files.within(workspace.checkout, name)) and not path.is_symlink() and path.is_file():
                with path.open("rb") as file:
                    digest.update(os.fsencode(name) + hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()

    def copied(self) -> list[str]:
        """The owner's files that are in the checkout now."""
        return msgspec.json.decode(self._copied.read_bytes(), type=list[str]) if self._copied.exists() else []

    def _take_out(self) -> None:
        for name in self.copied():
            if path := files.within(self._workspace.checkout, name):
                files.remove(path)

    def _copy_in(self) -> None:
        workspace, project = self._workspace, self._workspace.source.project
        if not project.copy:
            return
        wanted = {str(Path(name)): original(project.repo, name) for name in project.copy}
        # What git tracks is the candidate's code, and is never replaced.
        ours = self.copied()
        names = [name for name in wanted if name in ours or not workspace.paths("--", f":(literal){name}")]
        atomic.write(self._copied, msgspec.json.encode(sorted({*ours, *names})))
        workspace.repository.exclude(names)
        for name in names:
            if path := files.within(workspace.checkout, name):
                files.remove(path)
                files.copy([wanted[name]], to=path)


def original(repo: str, name: str) -> Path:
    """The owner's own file or folder of this name."""
    parts, path = Path(name).parts, Path(repo).expanduser() / name
    if not parts or Path(name).is_absolute() or {"..", ".git"} & set(parts) or not path.exists():
        raise BadInput(f"The project's `copy` names {name!r}, which is not in {repo}. Put it there, or unlist it.")
    return path.resolve()
