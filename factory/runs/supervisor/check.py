"""Runs a recipe on one commit. Red or green, that is "done": any other ending says nothing about the code."""

from collections.abc import Iterator

from factory.domain.checks import Recipe, Step
from factory.domain.errors import BadInput
from factory.runs.jobs import CheckJob, Ending, Report, Site
from factory.runs.supervisor import litter
from factory.runs.supervisor.ending import Stop
from factory.runs.supervisor.output import ProgressFile, cleaned
from factory.runs.supervisor.setup import Setup
from factory.runs.supervisor.shell import Kind, Shell
from factory.runs.supervisor.workspace import Workspace
from factory.runtimes import credentials


def run_check(job: CheckJob, site: Site) -> Report:
    """Never raises."""
    stop, known, workspace = Stop(), credentials(), Workspace(job.source, site)
    ending: Ending = "done"
    detail = ""
    steps: tuple[Step, ...] = ()
    with stop.on_signals():
        try:
            with workspace:
                shell = Shell(job.patience, known, stop, ProgressFile(site.output))
                steps = tuple(_steps(job.recipe, workspace, shell))
        except Exception as error:
            ending, detail = stop.explain(error)
        return cleaned(Report(ending, detail, steps=steps, refused_hosts=tuple(workspace.refused_hosts)), known)


def _steps(recipe: Recipe, workspace: Workspace, shell: Shell) -> Iterator[Step]:
    if workspace.source.branch:
        raise BadInput("A check needs a detached checkout of its own: a coder's may differ from its commit.")
    new = workspace.prepare(reuse=False)
    if setup := Setup(workspace, recipe.setup, shell).ensure(new=new):
        yield setup
        if not setup.passed:
            return
    commands: list[tuple[Kind, str]] = [("check", recipe.check)] if recipe.check else []
    commands += [("proof", proof) for proof in recipe.proofs]
    project = workspace.source.project
    with workspace.open(network=project.allow_hosts, ports=project.ports, services=recipe.services) as box:
        for index, (kind, command) in enumerate(commands):
            if not recipe.services:
                yield shell.run(workspace, box, kind, command)
                continue
            step = shell.run_with_services(workspace, box, kind, command, recipe.services)
            if step.kind == "services":
                yield step
                return
            if index == 0:
                yield Step("services", recipe.services, 0)
            yield step
    if recipe.check:
        litter.learn(workspace)
