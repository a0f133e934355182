"""A simple command, as far as it can be known without running anything."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath

# Private-use characters stand for text that only running would tell.
UNKNOWN = "\ue000"
FOUND_PID = "\ue001"  # from a search of the process table


def is_known(word: str) -> bool:
    return UNKNOWN not in word and FOUND_PID not in word


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    cwd: PurePath
    checkout: PurePath
    tmp: PurePath
    env: Mapping[str, str] = field(default_factory=dict)  # only what the script itself has exported
    stdin: str = UNKNOWN

    @property
    def program(self) -> str:
        return self.argv[0].rpartition("/")[2]

    @property
    def args(self) -> Sequence[str]:
        return self.argv[1:]

    def path(self, word: str) -> PurePath:
        """A path is judged by its known beginning. One with none is taken to be where the agent is entitled to work."""
        known, mark, _ = word.replace(FOUND_PID, UNKNOWN).partition(UNKNOWN)
        if mark and not known and not self.cwd.is_relative_to(self.tmp):
            return self.checkout / mark
        return self.cwd / (known + mark)

    def within(self, folder: str | None) -> "Command":
        return replace(self, cwd=self.path(folder)) if folder else self


@dataclass(frozen=True)
class Script:
    """Shell text that `parent` runs, with `args` as $1 and on."""

    text: str
    parent: Command
    args: Sequence[str] = ()


@dataclass(frozen=True)
class Options:
    """Arguments read by getopt's rules. Unlike getopt, it needs to know only which options take a value."""

    pairs: list[tuple[str, str]]
    operands: list[str]

    @classmethod
    def read(cls, args: Sequence[str], valued: str = "", *, in_order: bool = False) -> "Options":
        """`valued` is a list such as "-o --output". With `in_order`, the first operand ends the options."""
        takes_value, rest = valued.split(), iter(args)
        pairs: list[tuple[str, str]] = []
        operands: list[str] = []
        for arg in rest:
            if arg == "--":
                operands.extend(rest)
            elif arg.startswith("--"):
                name, equals, value = arg.partition("=")
                pairs.append((name, next(rest, "") if name in takes_value and not equals else value))
            elif arg.startswith("-") and arg != "-":
                for end, letter in enumerate(arg[1:], 2):
                    if f"-{letter}" in takes_value:
                        pairs.append((f"-{letter}", arg[end:] or next(rest, "")))
                        break
                    pairs.append((f"-{letter}", ""))
            else:
                operands.extend([arg, *rest] if in_order else [arg])
        return cls(pairs, operands)

    def values(self, names: str) -> list[str]:
        wanted = names.split()
        return [value for name, value in self.pairs if name in wanted]

    def has(self, names: str) -> bool:
        return bool(self.values(names))

    def last(self, names: str) -> str | None:
        return next(reversed(self.values(names)), None)
