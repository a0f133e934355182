"""Follows a script as bash would, running nothing, and shows each command and redirection to a judge.

It takes every branch, and keeps track of variables, functions, the working folder and what flows through pipes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Protocol

from tree_sitter import Node

from factory.guard import words
from factory.guard.command import UNKNOWN, Command, Options, Script
from factory.guard.mend import FEED
from factory.guard.outputs import output
from factory.guard.scope import Scope
from factory.guard.syntax import REDIRECT, Budget, Step, parse, steps, text
from factory.guard.wrappers import wrapped

MAX_LOOP_VALUES = 12  # a loop over more is followed once, with its variable unknown
WORDS = {"word", "regex", "string", "raw_string", "ansi_c_string", "concatenation", *words.EXPANSIONS}


class Judge(Protocol):
    def command(self, command: Command) -> None: ...

    def write(self, path: PurePath) -> None: ...


@dataclass
class Shell:
    scope: Scope
    judge: Judge
    budget: Budget
    cwd: PurePath
    variables: dict[str, str] = field(default_factory=dict)
    exported: set[str] = field(default_factory=set)
    functions: dict[str, list[Node]] = field(default_factory=dict)
    folders: list[PurePath] = field(default_factory=list)  # pushd's stack
    stdin: str = UNKNOWN

    def run(self, source: str | list[Node]) -> str:
        """Judge a script or a sequence of statements, and return what it prints."""
        printed: list[str] = []
        with self.budget.deeper():
            sequence = steps([parse(source, self.budget)] if isinstance(source, str) else source)
            for index, step in enumerate(sequence, 1):
                feeds_next = index < len(sequence) and sequence[index].piped
                shell = self._subshell() if step.piped or feeds_next else self
                printed.append(shell._step(step, printed.pop() if step.piped and printed else self.stdin))
                self.budget.spend(len(printed[-1]))
        return "".join(printed)

    def output_of(self, source: str | list[Node]) -> str:
        return self._subshell().run(source)

    def lookup(self, name: str) -> str:
        preset = {"HOME": self.scope.home, "TMPDIR": self.scope.tmp, "PWD": self.cwd}
        found = self.variables.get(name, str(preset.get(name, UNKNOWN)))
        self.budget.spend(len(found))
        return found

    def _subshell(self) -> "Shell":
        return replace(
            self,
            variables={**self.variables},
            exported={*self.exported},
            functions={**self.functions},
            folders=[*self.folders],
        )

    def _command(self, argv: Sequence[str], assigned: Mapping[str, str]) -> Command:
        env = {name: self.variables.get(name, UNKNOWN) for name in self.exported}
        return Command(argv, self.cwd, self.scope.checkout, self.scope.tmp, {**env, **assigned}, self.stdin)

    def _step(self, step: Step, stdin: str) -> str:
        outer, self.stdin = self.stdin, stdin
        node = step.node
        own = [child for child in node.children if child.type == REDIRECT] if node and node.type == "command" else []
        stray = [word for redirect in own + step.redirects for word in self._redirect(redirect)]
        if node and node.type == "command":
            printed = self._simple(node, stray)
        else:
            self.run(stray)
            printed = self._compound(node) if node else UNKNOWN
        self.stdin = outer
        return printed

    def _redirect(self, node: Node) -> list[Node]:
        """Returns the command's further arguments, which the grammar hangs on the redirection."""
        operator = next(child.type for child in node.children if not child.is_named)
        targets = node.children_by_field_name("destination")
        if operator.endswith("-") or not targets:
            return targets
        if operator == "<" and targets[0].type == "process_substitution":
            self.stdin = self.output_of(targets[0].children)
            return targets[1:]
        target = words.value(targets[0], self)
        if operator == FEED:
            self.stdin = target
        elif ">" in operator and not (operator == ">&" and (target.rstrip("-").isdigit() or target in ("-", UNKNOWN))):
            self.judge.write(self._command([], {}).path(target))
        return targets[1:]

    def _compound(self, node: Node) -> str:
        match node.type:
            case "subshell" | "process_substitution":
                return self.output_of(node.children)
            case "variable_assignment":
                self.variables.update([self._assignment(node)])
            case "declaration_command":
                self._declare(node)
            case "function_definition":
                name, *body = node.named_children
                self.output_of(body)
                self.functions[text(name)] = body
            case "for_statement":
                return self._loop(node)
            case kind if kind in WORDS:
                words.value(node, self)
            case _ if node.child_count:
                return self.run(node.children)
        return ""

    def _assignment(self, node: Node) -> tuple[str, str]:
        target, operator, *rest = node.children
        self.run(target.children)  # a subscript can hold a substitution
        if rest and rest[0].type == "array":
            assigned = words.BREAK.join(word for item in rest[0].named_children for word in words.fields(item, self))
        else:
            assigned = "".join(words.value(part, self) for part in rest)
        return text(target), self.lookup(text(target)) + assigned if operator.type == "+=" else assigned

    def _declare(self, node: Node) -> None:
        exports = node.children[0].type == "export" or "-x" in map(text, node.children)
        for child in node.named_children:
            if child.type == "variable_assignment":
                name, assigned = self._assignment(child)
            else:
                name, equals, assigned = words.value(child, self).partition("=")
                assigned = assigned if equals else self.lookup(name)
            self.variables[name] = assigned
            if exports:
                self.exported.add(name)

    def _loop(self, node: Node) -> str:
        name = text(node.children_by_field_name("variable")[0])
        values = [word for item in node.children_by_field_name("value") for word in words.fields(item, self)]
        printed = []
        for item in values if 0 < len(values) <= MAX_LOOP_VALUES else [UNKNOWN]:
            self.variables[name] = item
            printed.append(self.run(node.children_by_field_name("body")))
        return "".join(printed)

    def _simple(self, node: Node, stray: list[Node]) -> str:
        argv: list[str] = []
        assigned: dict[str, str] = {}
        end = -1
        for child in node.named_children + stray:
            if child.type == "variable_assignment":
                assigned.update([self._assignment(child)])
            elif child.type not in (REDIRECT, "comment"):
                found = words.fields(child.children[0] if child.type == "command_name" else child, self)
                if argv and found and child.start_byte == end:  # the grammar has cut one word in two
                    found[0] = argv.pop() + found[0]
                argv += found
                end = child.end_byte
        return self._execute(self._command(argv, assigned))

    def _execute(self, command: Command) -> str:
        if not command.argv:
            return ""
        with self.budget.deeper():
            if body := self.functions.get(command.argv[0]):
                inner = self._child(command, command.args)
                del inner.functions[command.argv[0]]  # one pass through a recursive function shows all its commands
                inner.run(body)
            self.judge.command(command)
            self._builtin(command)
            printed = [self._enter(inner) for inner in wrapped(command, self.scope, self.budget)]
        return "".join(printed) if printed else output(command, self.lookup("TMPDIR"))

    def _enter(self, inner: Command | Script) -> str:
        if isinstance(inner, Command):
            return self._execute(inner)
        if inner.parent.program == "eval":
            self.variables.update(inner.parent.env)
            self.exported.update(inner.parent.env)
            return self.run(inner.text)
        return self._child(inner.parent, inner.args).run(inner.text)

    def _child(self, parent: Command, args: Sequence[str]) -> "Shell":
        child = replace(self._subshell(), cwd=parent.cwd, stdin=parent.stdin, exported={*parent.env})
        child.variables.update(parent.env)
        child._set_arguments(args)
        return child

    def _set_arguments(self, args: Sequence[str]) -> None:
        self.variables.update({str(n): args[n - 1] if n <= len(args) else UNKNOWN for n in range(1, 10)})
        self.variables["@"] = self.variables["*"] = words.BREAK.join(args) or UNKNOWN

    def _builtin(self, command: Command) -> None:
        """The commands that change the shell itself."""
        match command.argv:
            case ["cd" | "pushd" as verb, *args]:
                target = self._destination(args)
                if verb == "pushd":
                    self.folders.append(self.cwd)
                self.variables["OLDPWD"], self.cwd = str(self.cwd), self.scope.resolve(command.path(target))
            case ["popd", *_] if self.folders:
                self.cwd = self.folders.pop()
            case ["read" | "mapfile" | "readarray", *args]:
                names = Options.read(args).operands
                simple = len(names) == 1 and "\n" not in command.stdin.strip()
                line = command.stdin.strip() if simple else output(command, "")
                self.variables.update(dict.fromkeys(names, line))
            case ["set", "--", *args]:
                self._set_arguments(args)
            case ["source" | ".", script] if script.endswith("/bin/activate"):
                self.variables["VIRTUAL_ENV"] = script.removesuffix("/bin/activate")
                self.exported.add("VIRTUAL_ENV")

    def _destination(self, args: Sequence[str]) -> str:
        """Where `cd` goes."""
        match Options.read(args).operands:
            case ["-", *_]:
                return self.lookup("OLDPWD")
            case [folder, *_]:
                return folder
        return self.lookup("HOME")
