"""The switches for the whole factory."""

import click

from factory.cli import common
from factory.cli.output import say
from factory.config.spelling import nearest
from factory.domain import facts
from factory.domain.errors import BadInput


@click.command()
def pause() -> None:
    """Start no more agents or checks. Those that are running finish.

    \b
    Example:
      factory pause
    """
    common.open_desk().announce(facts.Paused())
    say("Paused. `factory resume` goes on.")


@click.command()
@click.argument("runtime", required=False)
def resume(runtime: str | None) -> None:
    """Go on after `factory pause`, a usage limit or an expired login; or resume just one runtime.

    \b
    Examples:
      factory resume
      factory resume claude
    """
    desk = common.open_desk()
    if runtime is not None and runtime not in (known := {"claude", *desk.config.runtimes}):
        raise BadInput(f"there is no runtime {runtime!r}; {nearest(runtime, known)}")
    desk.announce(facts.Resumed(runtime))
    say("Resumed.")


@click.command()
@common.reason_argument
def freeze(reason: str) -> None:
    """Stop landings. Coding, checks and reviews go on.

    \b
    Example:
      factory freeze "release day"
    """
    common.open_desk().announce(facts.Frozen(reason))
    say("Landings are frozen. `factory unfreeze` restarts them.")


@click.command()
def unfreeze() -> None:
    """Restart landings.

    \b
    Example:
      factory unfreeze
    """
    common.open_desk().announce(facts.Unfrozen())
    say("Landings are on.")
