"""Proposing a project's `setup` and `check` from the files of one commit.

`setup` may reach the network and `check` may not, so everything that downloads belongs in the first.
"""

import re
import shlex
from collections.abc import Callable, Collection

from factory.config.detect import python, toolchains
from factory.config.detect.tree import Proposal, Tree, chain

__all__ = ["Proposal", "propose"]

_TEST_SCRIPTS = ("ci/test", "script/test", "scripts/test", "scripts/test.sh", "bin/test", "test.sh", "run_tests.sh")
_SETUP_SCRIPTS = ("ci/setup", "script/bootstrap", "scripts/bootstrap", "scripts/install")


def propose(files: Collection[str], read: Callable[[str], str | None]) -> Proposal:
    """The repository's own test script comes first, then its languages' usual commands.

    A Makefile often wraps a tool that installs as it tests, so it comes first only if there is nothing to install.
    """
    tree = Tree(frozenset(files), read)
    found = [detect(tree) for detect in (python.propose, toolchains.node, toolchains.go, toolchains.rust)]
    setup = chain(*(proposal.setup for proposal in found))
    check = chain(*(proposal.check for proposal in found))
    own = _script(tree, _TEST_SCRIPTS)
    if own and (own_setup := _script(tree, _SETUP_SCRIPTS)):
        return Proposal(own_setup, own)
    if not (setup and check):
        own = own or _make(tree)
    if own and found[0].setup:
        own = f". .venv/bin/activate && {own}"
    return Proposal(setup, own or check)


def _script(tree: Tree, names: Collection[str]) -> str | None:
    """Run through its interpreter, because a list of files does not tell which are executable."""
    if not (name := tree.first(*names)):
        return None
    shebang = re.match(r"#! *(?:\S*/env +(?:-S +)?)?(.+)", tree.text(name))
    return shlex.join([*(shebang[1].split() if shebang else ["sh"]), name])


def _make(tree: Tree) -> str | None:
    makefile = tree.text(tree.first("GNUmakefile", "makefile", "Makefile") or "")
    rules = re.findall(r"^(\w[^:=#\n]*):(?!:?=)", makefile, re.MULTILINE)
    targets = {target for rule in rules for target in rule.split()}
    return next((f"make {target}" for target in ("test", "tests", "check") if target in targets), None)
