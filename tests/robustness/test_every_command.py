"""Every command, given bad input or run in bad surroundings.

Work on a full disk is in tests/operations/test_full_disk.py.
"""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import click
import pytest

from factory.cli import root
from tests.support import repos
from tests.support.factory import Shop

# A sound call of each command. Its arguments come before its options. T-0001 has merged, and the factory is paused.
READS = {
    **dict.fromkeys(("status", "inbox", "agents", "limits", "digest", "scorecard", "cost"), ""),
    **dict.fromkeys(("task list", "goal list", "project list", "schedule list"), ""),
    **dict.fromkeys(("why", "diff", "runs", "log", "watch", "task show"), "t1"),
    "goal show": "g1",
    "lesson list": "--project shop",
}
WRITES = {
    **dict.fromkeys(("tick", "unfreeze", "pause", "resume", "clean", "audit"), ""),
    **dict.fromkeys(("hold", "reject"), "t2 Why"),
    **dict.fromkeys(("approve", "retry", "stop", "task cancel"), "t2"),
    "run": "",
    "ask": "Hello --project shop",
    "freeze": "Release",
    "answer": "g1 Yes",
    "tell": "t2 Hello",
    "verdict": "t2 qa pass Fine",
    "submit": "side --project shop",
    "revert": "t1 Wrong",
    "task add": "Next --project shop",
    "task edit": "t2 --spec New",
    "goal cancel": "g1",
    "lesson add": "Another --project shop",
    "lesson edit": "1 Better --project shop",
    "lesson remove": "1 --project shop",
    "schedule add": "weekly '0 3 * * 1' Tidy --project shop",
    "schedule remove": "nightly",
    "project add": "other --check true --yes",
    "project remove": "spare",
    "backup": "",
    "export": "exported",
    "init": "",
    "takeover": "t2",
    "project try": "shop",
}
NEED_NO_LOG = {
    "config get": "max_agents",
    "config set": "max_agents 2",
    "config unset": "limits.max_load",
    "config show": "",
    "config path": "",
    "guard check": "ls --role coder",
    "restore": "backup.tar.gz",
}
SOUND = READS | WRITES | NEED_NO_LOG
ONLY_PARSED = ("demo", "boss", "serve", "solve", "up", "down", "doctor", "config edit")
"""These need a server, an agent, an editor, GitHub or systemd. Their own folders of tests run them."""
REFUSED = ("run", "approve", "reject", "verdict", "answer")
"""Sound calls that find nothing to act on, and exit with 4."""


class Outcome(NamedTuple):
    code: int
    errors: str
    changed: bool

    @property
    def is_one_line(self):
        return self.errors.startswith("factory: ") and self.errors.count("\n") == 1 and len(self.errors) < 1100

    @property
    def is_refusal(self):
        return self.code == 2 and self.is_one_line and not self.changed

    def __repr__(self):
        return f"exit {self.code}{', with changes' * self.changed}, {len(self.errors)}: {self.errors[-200:]!r}"


def leaves(group=root.factory, prefix=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        if isinstance(command := group.get_command(context, name), click.Group):
            yield from leaves(command, f"{name} ")
        else:
            yield prefix + name, command


def sound(names=SOUND):
    return {name: [*name.split(), *shlex.split(SOUND[name])] for name in names}


@pytest.fixture(scope="module")
def lived_in(tmp_path_factory):
    with Shop(tmp_path_factory.mktemp("lived-in")) as shop:
        shop.add()
        shop.run()
        for name in ("other", "spare"):
            repos.make_repo(shop.folder / name)
        shop.configure(projects=shop.config["projects"] | {"spare": {"repo": "../spare", "check": "true"}})
        repos.git(shop.repo, "switch", "-qc", "side")
        repos.commit(shop.repo, {"side.txt": "By hand.\n"})
        repos.git(shop.repo, "switch", "-q", "main")
        lines = ("task add Second", "ask Something", "lesson add Careful", "schedule add nightly '0 3 * * *' Tidy")
        calls = [*(f"{line} --project shop" for line in lines), "pause", "backup backup.tar.gz"]
        outcomes = attempt(shop, {line: shlex.split(line) for line in calls}, home=shop.home.root, copy_of=None)
        expect(outcomes, lambda outcome: outcome.code == 0)
        yield shop


def attempt(shop, calls, under=(), **how):
    """Unless told otherwise, each call gets a fresh copy of the shop's home."""
    how = {"home": shop.folder / "copy", "copy_of": shop.home.root} | how
    trials = json.dumps([{"args": args, **how} for args in calls.values()], default=str)
    argv = [*under, sys.executable, "-P", Path(__file__).with_name("trials.py")]
    answer = subprocess.check_output(argv, input=trials, text=True, env=shop.env, cwd=shop.folder)
    return dict(zip(calls, map(Outcome._make, json.loads(answer)), strict=True))


def expect(outcomes, is_right, names=None):
    wrong = [f"{name}: {outcomes[name]}" for name in names or outcomes if not is_right(outcomes[name])]
    assert not wrong, "\n".join(wrong)


def test_the_tables_name_every_command():
    assert sorted(dict(leaves())) == sorted([*SOUND, *ONLY_PARSED])


def test_a_missing_argument_or_an_unknown_option_is_refused(lived_in):
    calls = {}
    for name, command in leaves():
        calls[f"{name} --nope"] = [*name.split(), "--nope"]
        if any(parameter.required for parameter in command.params):
            calls[name] = name.split()
    expect(attempt(lived_in, calls, compare=True), lambda outcome: outcome.is_refusal)


def with_each_parameter(value):
    """Each sound call, with this value for one of its arguments or options."""
    commands = dict(leaves())
    for name, args in sound().items():
        parameters = commands[name].params
        for place, argument in enumerate((each for each in parameters if isinstance(each, click.Argument)), 1):
            place += name.count(" ")
            yield f"{name} {argument.name}", [*args[:place], value, *args[place + 1 :]]
        for option in (each for each in parameters if isinstance(each, click.Option) and not each.is_flag):
            yield f"{name} {option.opts[0]}", [*args, option.opts[0], value]


@pytest.mark.slow
@pytest.mark.parametrize("value", ["x" * 100_001, "x\udcff"], ids=["oversized", "not UTF-8"])
def test_text_that_is_oversized_or_not_utf_8_is_refused_wherever_it_is_given(lived_in, value):
    calls = {name: args for name, args in with_each_parameter(value) if args[0] != "guard"}  # See tests/guard.
    expect(attempt(lived_in, calls, compare=True), lambda outcome: outcome.is_refusal)


@pytest.mark.slow
def test_a_wrong_value_for_any_argument_or_option_is_taken_as_text_or_refused_in_a_line(lived_in):
    calls = dict(with_each_parameter("x" * 2000))
    outcomes = attempt(lived_in, calls, compare=True)
    tried = {"project add --check", "project add --setup", "project add --base"}  # These tell of their trial first.
    expect(outcomes, lambda outcome: outcome.code in (2, 4) and "Traceback" not in outcome.errors, tried)
    expect(outcomes, lambda each: each.code == 0 or (each.is_one_line and not each.changed), calls.keys() - tried)


@pytest.mark.parametrize("closed_pipe", [False, True])
@pytest.mark.slow
def test_with_no_terminal_nothing_waits_for_an_answer_and_a_closed_pipe_ends_quietly(lived_in, closed_pipe):
    outcomes = attempt(lived_in, sound(), closed_pipe=closed_pipe)
    cut_off = [1] if closed_pipe else []
    expect(outcomes, lambda outcome: outcome.code in (0, *cut_off), SOUND.keys() - REFUSED)
    expect(outcomes, lambda outcome: outcome.code in (4, *cut_off), REFUSED)
    expect(outcomes, lambda outcome: "Traceback" not in outcome.errors and "Broken pipe" not in outcome.errors)


def test_a_corrupt_database_is_named_and_a_backup_can_take_its_place(lived_in):
    damaged = shutil.copytree(lived_in.home.root, lived_in.folder / "damaged", ignore=shutil.ignore_patterns("wake*"))
    sound_bytes = (damaged / "factory.db").read_bytes()
    (damaged / "factory.db").write_bytes(sound_bytes[:100].ljust(len(sound_bytes), b"\xa5"))
    outcomes = attempt(lived_in, sound(), copy_of=damaged)

    def names_the_fix(outcome):
        return outcome.code == 5 and outcome.is_one_line and "factory restore" in outcome.errors

    expect(outcomes, names_the_fix, READS | WRITES)
    expect(outcomes, lambda outcome: outcome.code == 0, NEED_NO_LOG)


def test_on_a_read_only_disk_a_command_works_or_says_what_it_cannot_write(lived_in):
    """A mount, since permissions do not bind root."""
    home = lived_in.home.root
    read_only = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", home, home]
    outcomes = attempt(lived_in, sound(), read_only, home=home, copy_of=None)

    def names_the_home(outcome):
        return outcome.code == 1 and outcome.is_one_line and str(home) in outcome.errors

    expect(outcomes, names_the_home, WRITES)
    expect(outcomes, lambda outcome: outcome.code == 0 or names_the_home(outcome), READS | NEED_NO_LOG)


@pytest.mark.slow
def test_on_a_full_disk_a_command_works_or_says_so_in_a_line(lived_in):
    (disk := lived_in.folder / "full").mkdir()
    small = ["bwrap", "--unshare-user", "--dev-bind", "/", "/", "--size", str(4 << 20), "--tmpfs", disk]
    outcomes = attempt(lived_in, sound(), small, home=disk, full=True)

    def names_the_disk(outcome):
        return outcome.code == 1 and outcome.is_one_line and ("space" in outcome.errors or str(disk) in outcome.errors)

    expect(outcomes, lambda outcome: outcome.code == 0 or names_the_disk(outcome))
    expect(outcomes, names_the_disk, ["task add", "config set", "backup"])
