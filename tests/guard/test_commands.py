import random
import shlex
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st


class Case(NamedTuple):
    command: str
    allowed: bool
    roles: list[str]
    reason: str


def read_table():
    for line in Path(__file__).with_name("commands.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("## "):
            heading, _, reason = line[3:].partition(": ")
            answer, *roles = heading.split()
        elif line and not line.startswith("#"):
            yield Case(line.replace("⏎", "\n"), answer == "allow", roles, reason)


TABLE = list(read_table())
WRAPPERS = [
    "true && {plain}",
    "{plain}\ntrue",
    "ls | {{ {plain}\n}}",
    "( {plain}\n) > /dev/null 2>&1",
    "echo $( {plain}\n)",
    'x="$( {plain}\n)"',
    "cat <( {plain}\n)",
    "if true; then {plain}\nfi",
    "for i in 1; do {plain}\ndone",
    "f() {{ {plain}\n}}; f",
    "time {{ {plain}\n}}",
    "eval {quoted}",
    "bash -c {quoted}",
    "env A=1 /bin/sh -ec {quoted}",
    "timeout 5 nohup bash -lc {quoted} &",
    "echo x | xargs -n1 sh -c {quoted}",
    r"""C={quoted} find . -exec sh -c 'eval "$C"' \;""",  # in an argument, find would rewrite the command's own {}
    "echo {quoted} | bash",
    "bash <<< {quoted}",
    "trap {quoted} EXIT",
]


def wrap(command, wrappers):
    for wrapper in wrappers:
        command = wrapper.format(plain=command, quoted=shlex.quote(command))
    return command


@pytest.mark.parametrize("case", TABLE, ids=lambda case: case.command[:60])
def test_each_command_in_the_table_gets_its_answer(bash, case):
    for role in case.roles:
        decision = bash(case.command, role)
        assert decision.allowed == case.allowed, (role, decision.reason)
        assert case.reason in decision.reason


def test_the_table_is_large_and_at_least_half_ordinary_work():
    assert len({case.command for case in TABLE}) >= 300
    assert sum(case.allowed for case in TABLE) >= len(TABLE) / 2


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(st.sampled_from([case for case in TABLE if not case.allowed]), st.lists(st.sampled_from(WRAPPERS), max_size=4))
def test_wrapping_a_denied_command_never_makes_it_allowed(bash, case, wrappers):
    assert not bash(wrap(case.command, wrappers), case.roles[0]).allowed


DEBRIS = [*"\"'`(){}[];|&<>=$#~*!,\\\n\t\ré", "", "$(", "((", "))", "${", "$x", "<<<", "<(", "[[", "@(", "--", "''"]


def mangled(command, chance):
    for _ in range(chance.randint(1, 3)):
        start = chance.randint(0, len(command))
        command = command[:start] + chance.choice(DEBRIS) + command[start + chance.randint(0, 6) :]
    return command


def test_a_mangled_command_is_judged_without_a_fault_and_hides_no_line_after_it(bash):
    chance = random.Random(0)
    for command in (mangled(case.command, chance) for case in TABLE * 2):
        decision = bash(command)
        assert "could not judge" not in decision.reason, command
        may_open_a_heredoc = "<<" in command.replace("\\\n", "")
        if decision.allowed and not may_open_a_heredoc and not command.endswith("\\"):
            assert not bash(f"{command}\ngit push").allowed, command


def test_no_ordinary_command_hides_the_line_after_it(bash):
    ordinary = [case for case in TABLE if case.allowed]
    assert [case for case in ordinary if "pushes" not in bash(f"{case.command}\ngit push", case.roles[0]).reason] == []


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_wrapper_is_understood_and_not_just_refused(bash, wrapper):
    assert bash(wrap("git status", [wrapper])).allowed
    assert "No role pushes" in bash(wrap("git push", [wrapper])).reason


@pytest.mark.parametrize(
    ("command", "limit"),
    [
        pytest.param("echo " + "a" * 2**20, "longer than 128 KiB", id="a megabyte"),
        pytest.param("echo " + "$(echo " * 10_000 + ")" * 10_000, "levels deep", id="substitutions"),
        pytest.param("( " * 20_000 + "ls" + " )" * 20_000, "levels deep", id="subshells"),
        pytest.param("env " * 5_000 + "ls", "levels deep", id="wrappers"),
        pytest.param("x='eval $x'; eval $x", "levels deep", id="endless eval"),
        pytest.param("a=xx; " + "a=$a$a; " * 100, "too much", id="doubling variable"),
        pytest.param("echo " + "{a,b}" * 100, "too much", id="braces"),
        pytest.param("for i in 1 2 3 4 5 6; do " * 20 + "ls; " + "done; " * 20, "too much", id="loops"),
    ],
)
def test_a_command_past_a_limit_is_refused_by_that_limit(bash, command, limit):
    decision = bash(command)
    assert not decision.allowed
    assert limit in decision.reason


def test_long_commands_within_the_limits_are_read_to_the_end(bash):
    script = "cat > data.txt <<'EOF'\n" + "a line of data\n" * 7_000 + "EOF\n" + "ls > /dev/null && " * 500
    assert bash(script + "ls").allowed
    assert "No role pushes" in bash(script + "git push").reason


def test_a_project_may_have_its_own_factory_module(bash, host):
    (host / "checkout/factory").mkdir()
    try:
        assert bash("python -m factory.cli build").allowed
        assert not bash("factory freeze").allowed
    finally:
        (host / "checkout/factory").rmdir()


def test_a_reason_is_short_and_holds_no_control_codes(bash):
    reason = bash("touch '/etc/\x1b[2J" + "a/" * 1_000 + "'").reason
    assert reason.isprintable()
    assert len(reason) < 700
    assert reason.endswith("instead.")
