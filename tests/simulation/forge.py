"""A project's repository, as the `Repository` protocol sees it. Each kind of forge is a class with its own faults."""

from contextlib import contextmanager

from factory.domain.change import Change, Secret
from factory.domain.errors import Conflict, FactoryError
from factory.domain.project import Base
from factory.forges.base import BaseMoved, Obstructed
from factory.git.clone import Commit
from tests.simulation.history import History

OWN_WORK = "The owner's work"
SHARED = "shared.txt"
"""The file over which tasks and the owner conflict."""


class Forge:
    def __init__(self, name, world):
        self.name, self.world, self.chaos = name, world, world.chaos
        self.history = History()
        self.tip = self.history.commit({"README": name, SHARED: "start"}, message="Start")
        self.down = False

    # What the factory calls

    def fetch(self):
        with self.call():
            return Base("main", self.tip, self.history.tree(self.tip))

    def has_landed(self, commit):
        return self.history.contains(commit, self.fetch().commit)

    def land(self, old, new):
        self.world.last_moment()
        with self.call():
            if self.tip != old:
                raise BaseMoved("main moved before the landing.")
            self.admit(old, new)
            self.world.oracle.base_moves(self, new)
            self.tip = new
            if self.chaos.strikes("lost answer"):
                raise FactoryError("the connection was reset")

    def merge(self, base, commit, message):
        self.world.instant()
        merged = self.history.merge(base, commit, message)
        self.world.last_moment()
        return merged, self.history.tree(merged)

    def merges_as_reviewed(self, base, change):
        try:
            merges = [self.history.merge(base, change.commit, "Try", fork) for fork in (None, change.fork)]
        except Conflict:
            return False
        return merges[0] == merges[1] and self.contains(change.fork, base)

    def adopt(self, task, base, commit, check):
        return self.describe(base, commit, check, task.bases)

    def describe(self, base, commit, check, earlier_bases):
        self.world.instant()
        history = self.history
        diff = history.diff(fork := history.fork(base, commit), commit)
        return Change(
            commit,
            history.tree(commit),
            fork,
            tuple(diff),
            files=len(diff),
            lines=sum(5000 if "HUGE" in text else 1 for text in diff.values()),
            check=check,
            markers=tuple(path for path, text in diff.items() if "<<<<<<<" in text),
            secrets=tuple(Secret(path, 1, "token", text) for path, text in diff.items() if "SECRET" in text),
            fork_tree=history.tree(fork),
            revives=min(set(earlier_bases) & history.brought(base, commit), default=None),
        )

    def contains(self, ancestor, descendant):
        return self.history.contains(ancestor, descendant)

    def obstacles(self, changes):
        return {}

    @contextmanager
    def call(self):
        """The caller may die before the forge hears of it, or after the forge has acted."""
        self.world.instant()
        if self.down:
            raise FactoryError(f"cannot reach {self.name}")
        yield
        self.world.instant()

    def admit(self, old, new):
        """Raise Obstructed to refuse a landing."""

    def log(self):
        """The base, as the audit reads it."""
        for commit in self.history.first_parents(self.tip):
            subject, *paragraphs = commit.message.split("\n\n")
            trailers = dict(line.split(": ", 1) for last in paragraphs[-1:] for line in last.splitlines())
            yield Commit(commit.id, commit.parents, commit.tree, trailers, subject)

    # What happens to it meanwhile

    def push(self, files):
        self.chaos.tell(f"the owner commits {files} to {self.name}")
        self.tip = self.history.commit(self.history.files(self.tip) | files, self.tip, message=OWN_WORK)

    def rewind(self):
        self.chaos.tell(f"the owner takes their last commit off {self.name}")
        (self.tip,) = self.history.commits[self.tip].parents

    def drift(self):
        chaos = self.chaos
        if chaos.strikes("moved base"):
            self.push({chaos.choice((SHARED, "notes.txt", "notes.txt")): f"edit {chaos.randrange(10**6)}"})
        if self.history.commits[self.tip].message == OWN_WORK and chaos.strikes("rewound base"):
            self.rewind()
        if chaos.strikes("red base"):
            self.push({"README": "BROKEN"})
        elif self.history.files(self.tip)["README"] == "BROKEN" and chaos.random() < 0.2:
            self.push({"README": self.name})
        self.down = chaos.random() < 0.6 if self.down else chaos.strikes("forge outage")

    def mend(self):
        """Take out whatever makes the base red, under any of the project's checks."""
        files = self.history.files(self.tip)
        if red := [path for path, text in files.items() if {"BROKEN", "UGLY", "LEFT"} & set(text.split())]:
            self.push(dict.fromkeys(red, "mended"))


class LocalForge(Forge):
    """The base is checked out in the owner's own folder."""

    remote = False
    dirty = False

    def obstacles(self, changes):
        self.world.instant()
        return {task: f"you have edited {SHARED}" for task, paths in changes.items() if self.dirty and SHARED in paths}

    def admit(self, old, new):
        if self.dirty and SHARED in self.history.diff(old, new):
            raise Obstructed(f"you have edited {SHARED}")

    def drift(self):
        super().drift()
        self.dirty ^= self.chaos.strikes("dirty checkout")


class RemoteForge(Forge):
    remote = True

    def admit(self, old, new):
        if self.chaos.strikes("refused push"):
            raise Obstructed("main is protected")
