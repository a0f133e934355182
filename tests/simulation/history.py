"""A small model of git: commits, trees of one-line files, and three-way merges."""

import hashlib
from typing import NamedTuple

from factory.domain.errors import Conflict


class Commit(NamedTuple):
    id: str
    tree: str
    parents: tuple[str, ...]
    message: str
    ancestors: frozenset[str]
    """Itself included."""


def _name(value):
    return hashlib.sha1(repr(value).encode()).hexdigest()


class History:
    def __init__(self):
        self.commits, self.trees = {}, {}

    def commit(self, files, *parents, message="Work"):
        tree = _name(sorted(files.items()))
        id = _name((tree, parents, message))
        ancestors = frozenset({id}).union(*(self.commits[parent].ancestors for parent in parents))
        self.trees[tree], self.commits[id] = files, Commit(id, tree, parents, message, ancestors)
        return id

    def tree(self, commit):
        return self.commits[commit].tree

    def files(self, commit):
        return self.trees[self.tree(commit)]

    def contains(self, ancestor, descendant):
        return ancestor in self.commits[descendant].ancestors

    def brought(self, base, commit):
        return self.commits[commit].ancestors - self.commits[base].ancestors

    def fork(self, one, other):
        shared = self.commits[one].ancestors & self.commits[other].ancestors
        return max(shared, key=lambda id: (len(self.commits[id].ancestors), id))

    def diff(self, old, new):
        """The new text of each path that differs, or "" where it is gone."""
        before, after = self.files(old), self.files(new)
        return {path: after.get(path, "") for path in sorted(before | after) if before.get(path) != after.get(path)}

    def merge(self, ours, theirs, message, fork=None):
        fork = fork or self.fork(ours, theirs)
        mine, other = self.diff(fork, ours), self.diff(fork, theirs)
        if clashes := [path for path, text in other.items() if mine.get(path, text) != text]:
            raise Conflict(clashes)
        files = {path: text for path, text in (self.files(ours) | other).items() if text}
        return self.commit(files, ours, theirs, message=message)

    def first_parents(self, tip, stop=None):
        """Newest first, down to but without `stop`."""
        while tip and tip != stop:
            yield (commit := self.commits[tip])
            tip = commit.parents[0] if commit.parents else None


def passes(command, files):
    """The project's commands. LEFT and RIGHT are changes that work alone and break together."""
    words = {word for text in files.values() for word in text.split()}
    match command.split():
        case ["has", path]:
            return path in files
        case ["test", *strict]:
            return not ("BROKEN" in words or {"LEFT", "RIGHT"} <= words or (strict and "UGLY" in words))
    raise ValueError(command)
