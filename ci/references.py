"""The pages of the manual that are generated from the code."""

from pathlib import Path

import click

from factory.cli.commands import SECTIONS
from factory.cli.root import factory
from factory.config import reference

DOCS = Path(__file__).parent.parent / "docs"
NOTE = "<!-- Written by ci/docs. Edit the code, not this page. -->"

CLI = """\
# Commands

Ids are `G-001`, `T-0001` and `R-00001`; `t1` and `T-1` work too.

| Exit code | Meaning |
|---|---|
| 0 | done |
| 1 | a fault |
| 2 | bad input |
| 3 | not permitted |
| 4 | refused by the gate, or waiting for you |
| 5 | the log fails its integrity check |
| 130 | interrupted |

For completion, add `eval "$(_FACTORY_COMPLETE=bash_source factory)"` to `~/.bashrc`. There is `zsh_source` too.
"""

SETTINGS = """\
# Configuration

Settings live in `$FACTORY_HOME/config.toml`, by default `~/.local/share/factory/config.toml`. Edit the file, or use
`factory config set KEY VALUE`; the next tick reads it. Only a project's `repo` has no default.

```toml
max_agents = 2

[projects.shop]
repo = "~/code/shop"
check = "make test"

[roles.reviewer]
model = "standard"
```
"""


def leaves(command, context):
    """Each command that can be run, with its context."""
    if not isinstance(command, click.Group):
        yield command, context
        return
    for name in command.list_commands(context):
        child = command.get_command(context, name)
        yield from leaves(child, click.Context(child, context, name, terminal_width=110))


def commands():
    return list(leaves(factory, click.Context(factory, info_name="factory", **factory.context_settings)))


def cli():
    parts, found = [CLI], commands()
    for heading, names in SECTIONS.items():
        parts.append(f"## {heading}\n")
        for command, context in found:
            if context.command_path.split()[1] in names:
                lines = [
                    line
                    for line in command.get_help(context).splitlines()
                    if not line.lstrip().startswith("-h, --help")
                ]
                text = "\n".join(lines).removesuffix("Options:").rstrip()
                parts.append(f"### {context.command_path}\n\n```\n{text}\n```\n")
    return "\n".join(parts)


def pages():
    return {
        DOCS / "cli.md": f"{NOTE}\n{cli()}",
        DOCS / "configuration.md": f"{NOTE}\n{SETTINGS}\n{reference.markdown()}",
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
