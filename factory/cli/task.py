"""`factory task`."""

from typing import get_args

import click
from msgspec.structs import replace

from factory.cli import common
from factory.cli.output import print_json, say, section, table
from factory.domain import ids
from factory.domain.lifecycle import TaskStatus
from factory.domain.task import Brief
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
@click.option("--after", multiple=True, metavar="ID...", help="Tasks that must merge first.")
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
    print_json({"id": id}) if as_json else say(id)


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
    store = common.open_store()
    goal = None if goal is None else store.goal(ids.parse(goal, "goal")).id
    tasks = listings.tasks(store, limit, status=status, goal=goal, project=common.known_project(store, project))
    if as_json:
        return print_json(tasks)
    rows = ((each["id"], each["status"], each["title"][:60], each["reason"]) for each in tasks)
    return table(("ID", "STATUS", "TITLE", "REASON"), rows, 'No tasks. `factory run "what you want"` makes some.')


@task.command()
@click.argument("id")
@common.json_option
def show(id: str, as_json: bool) -> None:
    """Show a task's brief, verdicts and runs.

    \b
    Example:
      factory task show t1
    """
    from factory.reports import details

    found = details.task(common.open_store(), ids.parse(id, "task"))
    if as_json:
        return print_json(found)
    say(f"{found['id']}  {found['title']}", bold=True)
    say(": ".join(filter(None, (found["status"], found["reason"]))))
    about = (found["project"], found["goal"], f"round {found['rounds']}", units.cost(found["tokens"], found["usd"]))
    say(", ".join(filter(None, about)))
    section("Spec", [found["spec"]])
    section("Criteria", (f"{each.id}  {each.text}" for each in found["criteria"]))
    for heading in ("proofs", "scope", "after"):
        section(heading.title(), found[heading])
    for verdict in found["verdicts"]:
        state = ("pass" if verdict.passed else "fail") + (", set aside" if verdict.void else "")
        findings = (f"{finding.severity}: {finding.text}" for finding in verdict.findings)
        section(
            f"{verdict.role} ({verdict.run or 'owner'}) on {verdict.commit[:8]}: {state}", [verdict.summary, *findings]
        )
    section("Messages", (f"{message.sender}: {message.text}" for message in found["messages"]))
    section("Runs", (f"{run['id']}  {run['role']:8}  {run['outcome'] or 'running'}" for run in found["runs"]))
    return section("Next", [found["command"]])


@task.command(cls=common.TakesLists)
@click.argument("id")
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

    desk = common.open_desk()
    found = common.find_task(desk.store, id)
    texts = {name: text for name, text in (("title", title), ("spec", spec)) if text is not None}
    lists = {
        name: tuple(filter(None, items))
        for name, items in (("accept", accept), ("proofs", proof), ("scope", scope))
        if items
    }
    if not (texts or lists or priority is not None):
        raise click.UsageError("Say what to change, for example with --spec.")
    desk.decide(found, lambda current: owner.edit(current, replace(current.brief, **texts, **lists)))
    if priority is not None:
        desk.decide(found, lambda current: [facts.Reordered(current.after, priority)])
    say(f"{found.id} is at revision {desk.store.task(found.id).revision}.")


@task.command()
@click.argument("id")
@common.reason_argument
def cancel(id: str, reason: str) -> None:
    """Cancel a task. Its work stays reachable from a ref in the factory's clone.

    \b
    Example:
      factory task cancel t1 "done by hand"
    """
    desk = common.open_desk()
    desk.cancel(found := common.find_task(desk.store, id), reason)
    say(f"{found.id} is cancelled.")
