"""What a git command would do, and whether the role may do it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from factory.guard.command import Command, Options, Script
from factory.guard.roles import permissions
from factory.guard.scope import Denied, Scope

NO_PUSH = "No role pushes: the gate lands work once it is approved. Leave your commits where they are."
PUSHES = {"push", "send-pack", "http-push", "send-email", "subtree push", "lfs push", "svn dcommit", "p4 submit"}

READS = set(
    """
    annotate archive blame cat-file check-attr check-ignore check-mailmap check-ref-format cherry count-objects describe
    diff diff-files diff-index diff-tree difftool for-each-ref fsck grep help interpret-trailers log ls-files ls-remote
    ls-tree merge-base merge-tree name-rev patch-id range-diff rev-list rev-parse shortlog show show-branch show-index
    show-ref status stripspace var verify-commit verify-pack verify-tag version whatchanged
    """.split()  # noqa: SIM905
)
# These read only with one of the given first operands, where "" is none at all.
READS_WITH = {
    "stash": ("list", "show"),
    "remote": ("", "show", "get-url"),
    "worktree": ("list",),
    "submodule": ("", "status", "summary", "foreach"),
    "notes": ("", "list", "show"),
    "lfs": ("ls-files", "status", "env", "version"),
    "bisect": ("log",),
    "bundle": ("verify", "list-heads"),
    "sparse-checkout": ("list",),
}
# And these only with one of the given options.
READS_GIVEN = {
    **dict.fromkeys(("clean", "add", "rm"), "-n --dry-run"),
    **dict.fromkeys(("commit", "fetch"), "--dry-run"),
    "format-patch": "--stdout -o --output-directory",
    "merge-file": "-p --stdout",
}
GLOBAL_VALUED = "-C -c --git-dir --work-tree --namespace --config-env"
VALUED = {
    "commit": "-m -F -C -c -t --message --file --author --date --fixup --squash --trailer --template",
    "merge": "-m -F -s -X --message --file",
    "rebase": "-x -s -X --exec --onto",
    "config": "-f --file --type --default --blob",
    "clone": "-b -c -o --branch --config --origin --depth --filter --reference",
    "init": "-b --initial-branch",
    "worktree": "-b -B",
    "branch": "--sort --format",
    "tag": "-m --sort --format",
    "archive": "-o --output",
    "format-patch": "-o --output-directory",
}


@dataclass(frozen=True)
class Git:
    command: Command  # in the folder that -C leads to
    before: Options  # git's own options
    verb: str
    after: Options  # the verb's

    @classmethod
    def read(cls, command: Command) -> "Git":
        before = Options.read(command.args, GLOBAL_VALUED, in_order=True)
        for folder in before.values("-C"):
            command = command.within(folder)
        verb, *args = before.operands or ["help"]
        args = ["-u" if arg in ("-uno", "-unormal") else arg for arg in args]  # its `n` is no option
        return cls(command, before, verb, Options.read(args, VALUED.get(verb, "--output")))

    @property
    def action(self) -> str:
        return next(iter(self.after.operands), "")


def check_git(scope: Scope, command: Command) -> None:
    git = Git.read(command)
    if git.before.operands[1:] in (["--help"], ["-h"]):
        return
    if PUSHES & {git.verb, f"{git.verb} {git.action}"}:
        raise Denied(NO_PUSH)
    outputs = "-o --output --output-directory" if git.verb in ("archive", "format-patch") else "--output"
    for file in git.after.values(outputs):
        scope.check_write(git.command.path(file))
    if _only_reads(git):
        return
    folders = [git.command.path(folder) for folder in _changed_folders(git)]
    # A repository in the temp folder is a test's fixture, whose hooks and identity are the test's business.
    if git.after.has("--global --system") or not all(scope.in_tmp(scope.resolve(folder)) for folder in folders):
        _check_settings(git)
        if git.verb == "commit" and scope.role.access == "scratch":
            advice = "Report what you found; do not commit. A test's own repository goes in $TMPDIR."
            raise Denied(f"The {scope.role.name}'s checkout is thrown away. {advice}")
    for folder in folders:
        scope.check_write(folder)


def scripts_run_by_git(command: Command) -> Iterator[Command | Script]:
    git = Git.read(command)
    match git.before.operands:
        case ["rebase", *_]:
            yield from (Script(script, git.command) for script in git.after.values("-x --exec"))
        case ["bisect", "run", *argv]:
            yield replace(git.command, argv=argv)
        case ["submodule", *args] if "foreach" in args:
            argv = Options.read(args[args.index("foreach") + 1 :], in_order=True).operands
            yield Script(argv[0], git.command) if len(argv) == 1 else replace(git.command, argv=argv)


def _only_reads(git: Git) -> bool:
    options = git.after
    match git.verb:
        case "branch" | "tag":
            lists = options.has("-l --list --contains --no-contains --merged --no-merged --points-at")
            return lists or not (options.operands or options.has("--set-upstream-to --unset-upstream"))
        case "config":
            return not _keys_changed(git)
        case "reflog":
            return git.action not in ("expire", "delete", "drop")
        case "symbolic-ref":
            return len(options.operands) < 2 and not options.has("-d --delete")
        case "apply":
            return options.has("--check --stat --numstat --summary") and not options.has("--apply")
        case verb if verb in READS_GIVEN:
            return options.has(READS_GIVEN[verb])
        case "hash-object":
            return not options.has("-w")
    return git.verb in READS or git.action in READS_WITH.get(git.verb, ())


def _changed_folders(git: Git) -> list[str]:
    match git.verb, *git.after.operands:
        case ("clone", _, folder) | ("init", folder):
            return [folder]
        case ("worktree", "add", folder, *_):
            return [".", folder]
        case ("config", *_) if git.after.has("--global --system"):
            return [str(git.command.checkout)]
    named = git.before.values("--git-dir --work-tree")
    named += git.after.values("--file") if git.verb == "config" else []
    named += [git.command.env[name] for name in ("GIT_DIR", "GIT_WORK_TREE") if name in git.command.env]
    return [folder.removesuffix(".git") or "." for folder in named] or ["."]


def _keys_changed(git: Git) -> list[str]:
    options = git.after
    match options.operands:
        case _ if options.has("-e --edit") or git.action == "edit":
            return ["core.hookspath"]  # an editor could change any key
        case sections if options.has("--remove-section --rename-section") or git.action.endswith("-section"):
            return [f"{section}.{key}" for section in sections for key in ("name", "hookspath")]
        case ["set" | "unset", key, *_]:
            return [key]
        case _ if git.action in ("get", "list") or any(name.startswith("--get") for name, _ in options.pairs):
            return []
        case [key, *values]:
            return [key] if values or options.has("--unset --unset-all") else []
    return []


def _check_settings(git: Git) -> None:
    settings, env, options = permissions().settings, git.command.env, git.after
    keys = [pair.partition("=")[0] for pair in git.before.values("-c --config-env")]
    keys += [key for name, key in env.items() if name.startswith("GIT_CONFIG_KEY_")]
    keys += _keys_changed(git) if git.verb == "config" else []
    for setting in settings.values():
        sets_key = any(fnmatchcase(key.lower(), pattern) for key in keys for pattern in setting.keys)
        if sets_key or env.keys() & setting.variables:
            raise Denied(setting.reason)
    names = [name for name, _ in options.pairs]
    if _abbreviates(names, "--no-verify", "--no-v") or (git.verb in ("commit", "am") and options.has("-n")):
        raise Denied(settings["hooks"].reason)
    if git.verb == "commit" and _abbreviates(names, "--author", "--au"):
        raise Denied(settings["identity"].reason)


def _abbreviates(names: Iterable[str], option: str, shortest: str) -> bool:
    return any(option.startswith(name) and name.startswith(shortest) for name in names)
