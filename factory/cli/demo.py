"""`factory demo`."""

import shlex
import shutil
import sys
from pathlib import Path

import click

from factory.cli.output import say, section

INTRODUCTION = """\
The model is scripted, so its tokens and costs are made up and nothing is spent.
Claude Code, git, guard, tests and gate are real{sandbox}.
Your own factory and login are not touched.
Watch the guard deny a push, and review send back a bug that the tests missed.
"""


@click.command()
@click.option("--serve", is_flag=True, help="Instead, show the web pages on a few weeks of fictional history.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="With --serve: the port.")
@click.option("--no-sandbox", is_flag=True, help="For a container in which bubblewrap cannot start.")
@click.pass_context
def demo(context: click.Context, serve: bool, port: int | None, no_sandbox: bool) -> None:
    """Take a request through every role on a sample project, with a scripted model. It needs no account.

    The result is kept in a new temporary folder.

    \b
    Examples:
      factory demo
      factory demo --serve --port 8080
    """
    if port is not None and not serve:
        raise click.UsageError("--port goes with --serve.")
    if serve:
        _serve(context, port)
    else:
        context.exit(_perform(sandboxed=not no_sandbox))


def _serve(context: click.Context, port: int | None) -> None:
    from factory.cli.serve import serve
    from factory.demo import history, stage

    history.write(stage.move_in())
    context.invoke(serve, **({} if port is None else {"port": port}))


def _perform(sandboxed: bool) -> int:
    from factory.cli import live
    from factory.demo import sample, stage
    from factory.demo.model import ScriptedModel
    from factory.demo.script import script

    if sandboxed:
        _require_sandbox()
    program, home = _program(), stage.move_in()
    factory = f"FACTORY_HOME={shlex.quote(str(home.root))} {program}"
    say("Factory demo", bold=True)
    say(INTRODUCTION.format(sandbox=", as is the sandbox" if sandboxed else "; there is no sandbox"))
    desk = stage.open_factory(home, sandboxed)
    with ScriptedModel(script) as model:
        stage.use_model(model.url)
        since = desk.store.head().seq
        desk.ask(sample.NAME, sample.REQUEST)
        code = live.work(desk, since, scripted=True)
    if code:
        section("The demo did not finish. See where it stands", [f"{factory} status"])
        return code
    section(f"What landed in {stage.repository(home)}", [stage.git_log(home)])
    section("See why the gate let the mended task in, or browse it all", [f"{factory} why t2", f"{factory} serve"])
    section("Then, in a repository of your own", [f'{program} run "what you want"'])
    return 0


def _require_sandbox() -> None:
    from factory.host import sandbox

    try:
        sandbox.probe()
    except sandbox.SandboxError as error:
        raise sandbox.SandboxError(f"{error} For the demo, that is `factory demo --no-sandbox`.") from error


def _program() -> str:
    """How to type this installation's `factory`, which is not on the PATH when a checkout's script started it."""
    own, found = Path(sys.executable).with_name("factory"), shutil.which("factory")
    return "factory" if not own.exists() or (found and own.samefile(found)) else shlex.quote(str(own))
