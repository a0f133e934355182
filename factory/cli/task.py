"""`factory task`."""

from functools import partial
from typing import get_args

import click
from msgspec.structs import replace

from factory.cli import common, completion
from factory.cli.output import clip, headline, print_id, print_json, say, section, table
from factory.domain import ids
from factory.domain.lifecycle import TaskStatus
from factory.domain.task import Brief, Task, Verdict
from factory.reports import listings, units

scope_option = click.option("--scope", multiple=True, metavar="PATTERN...", help="Files that it should touch.")
PRIORITY = click.IntRange(-100, 100)


@click.group()
def task() -> None:
    """Add, inspect, edit and cancel tasks."""


@task.command(cls=common.TakesLists)
@click.argument("title")
@common.project_option
@click.option("--spec", default="", help="What to build, and why.")
@common.accept_option
@common.proof_option
@scope_option
@click.option(
    "--after",
    multiple=True,
    metavar="ID...",
    shell_complete=partial(completion.ids, ["task"]),
    help="Tasks that must merge first.",
)
@click.option("--priority", type=PRIORITY, default=0, help="Higher goes first.")
@common.org_option
@common.json_option
def add(
    title: str,
    project: str | None,
    spec: str,
    accept: tuple[str, ...],
    proof: tuple[str, ...],
    scope: tuple[str, ...],
    after: tuple[str, ...],
    priority: int,
    org: str | None,
    as_json: bool,
) -> None:
    """File a task directly, without boss, director or lead.

    No agent starts unless `factory run` or `factory up` is active. An option that takes a list may be repeated, or be
    followed by several values.

    \b
    Examples:
      factory task add "Add a --json flag" --accept "Output is valid JSON" --proof "./app --json | jq ."
      factory task add "Document --json" --after t1 t2
    """
    from factory.desk import projects

    desk, brief = common.open_desk(), Brief(title.strip(), spec, accept, proof, scope)
    id = desk.add_task(projects.choose(desk.config, project), brief, after, org, priority)
    print_id(id, as_json)


@task.command("list")
@click.option(
    "--status", type=click.Choice(get_args(TaskStatus)), metavar="STATUS", help="Only tasks with this status."
)
@click.option("--goal", metavar="ID", help="Only this goal's.")
@common.project_filter
@common.limit_option
@common.json_option
def list_(status: str | None, goal: str | None, project: str | None, limit: int, as_json: bool) -> None:
    """List tasks, and why each stands where it does.

    \b
    Examples:
      factory task list --status held
      factory task list --limit 0 --json
    """
    store = common.open_current_store()
    goal = None if goal is None else store.goal(ids.parse(goal, "goal")).id
    tasks = listings.tasks(store, limit, status=status, goal=goal, project=common.known_project(store, project))
    if as_json:
        print_json(tasks)
    else:
        rows = ((each["id"], each["status"], clip(each["title"], 60), each["reason"]) for each in tasks)
        table(("ID", "STATUS", "TITLE", "REASON"), rows, 'No tasks. `factory run "what you want"` makes some.')


@task.command()
@common.id_argument("task")
@common.json_option
def show(id: str, as_json: bool) -> None:
    """Show a task's brief, verdicts and runs.

    \b
    Example:
      factory task show t1
    """
    from factory.reports import details

    found = details.task(common.open_current_store(), id)
    if as_json:
        print_json(found)
        return
    headline(found)
    about = (found["project"], found["goal"], f"round {found['rounds']}", units.cost(found["tokens"], found["usd"]))
    say(", ".join(filter(None, about)))
    section("Spec", [found["spec"]])
    section("Criteria", (f"{each.id}  {each.text}" for each in found["criteria"]))
    for heading in ("proofs", "scope", "after"):
        section(heading.title(), found[heading])
    for verdict in found["verdicts"]:
        _print_verdict(verdict)
    section("Messages", (f"{message.sender}: {message.text}" for message in found["messages"]))
    section("Runs", (f"{run['id']}  {run['role']:8}  {run['outcome'] or 'running'}" for run in found["runs"]))
    section("Next", [found["command"]])


def _print_verdict(verdict: Verdict) -> None:
    state = ("pass" if verdict.passed else "fail") + (", set aside" if verdict.void else "")
    findings = (f"{finding.severity}: {finding.text}" for finding in verdict.findings)
    heading = f"{verdict.role} ({verdict.run or 'owner'}) on {verdict.commit[:8]}: {state}"
    section(heading, [verdict.summary, *findings])


@task.command(cls=common.TakesLists)
@common.id_argument("task")
@click.option("--title", help="The new title.")
@click.option("--spec", help="The new spec.")
@common.accept_option
@common.proof_option
@scope_option
@click.option("--priority", type=PRIORITY, help="Higher goes first. Changing only this voids nothing.")
def edit(
    id: str,
    title: str | None,
    spec: str | None,
    accept: tuple[str, ...],
    proof: tuple[str, ...],
    scope: tuple[str, ...],
    priority: int | None,
) -> None:
    """Change what a task asks for. That voids its passes and clears its fails.

    Each list that you give replaces the old one; give '' to empty it.

    \b
    Examples:
      factory task edit t1 --accept "Output is valid JSON" --accept "Errors go to stderr"
      factory task edit t1 --proof ''
    """
    from factory.domain import facts, owner

    given = {"accept": accept, "proofs": proof, "scope": scope}
    lists = {name: tuple(filter(None, items)) for name, items in given.items() if items}
    texts = {name: text for name, text in {"title": title, "spec": spec}.items() if text is not None}
    if not (texts or lists or priority is not None):
        raise click.UsageError("Say what to change, for example with --spec.")

    def edited(task: Task) -> list[facts.Fact]:
        reordered = [] if priority is None else [facts.Reordered(task.after, priority)]
        return [*owner.edit(task, replace(task.brief, **texts, **lists)), *reordered]

    desk = common.open_desk()
    desk.decide(desk.store.task(id), edited)
    say(f"{id} is at revision {desk.store.task(id).revision}.")


@task.command()
@common.id_argument("task")
@common.reason_argument
def cancel(id: str, reason: str) -> None:
    """Cancel a task. Its work stays reachable from a ref in the factory's clone.

    \b
    Example:
      factory task cancel t1 "done by hand"
    """
    desk = common.open_desk()
    desk.cancel(desk.store.task(id), reason)
    say(f"{id} is cancelled.")
