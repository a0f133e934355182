"""The repository's own CI on a commit: its statuses and its check runs, as one."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from factory.domain.text import plain, shorten
from factory.forges.github.client import Client
from factory.forges.github.rules import OURS
from factory.forges.github.shapes import CheckRun, CheckSuite, Status, WorkflowRun

MAX_LOGS, LOG_BYTES, LOG_CHARACTERS = 3, 1 << 18, 3500
_PASSED = {"success", "neutral", "skipped"}
_FAILED = {"failure", "error", "timed_out", "startup_failure"}
"""Anything else is not green, and is nobody's fault: cancelled, stale, or waiting for a person."""
_TIMESTAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)


class Job(NamedTuple):
    name: str
    result: str | None
    words: str
    actions_id: int | None = None


class Jobs(NamedTuple):
    all: list[Job]

    @property
    def failed(self) -> set[str]:
        return {job.name for job in self.all if job.result in _FAILED}

    @property
    def unfinished(self) -> set[str]:
        return {job.name for job in self.all if job.result not in _PASSED | _FAILED}

    @property
    def names(self) -> set[str]:
        return {job.name for job in self.all}


def read(client: Client, commit: str) -> Jobs:
    """The combined status's own `state` is no use: it counts the factory's statuses, and none at all as pending."""
    statuses = client.pages("repos.get_combined_status_for_ref", list[Status], "statuses", ref=commit)
    runs = client.pages("checks.list_for_ref", list[CheckRun], "check_runs", ref=commit, filter="latest")
    jobs = [Job(each.context, each.state, each.description or "") for each in statuses]
    if any(_may_be_superseded(run, runs) for run in runs):
        flows = client.pages("actions.list_workflow_runs_for_repo", list[WorkflowRun], "workflow_runs", head_sha=commit)
        runs = _without_repeated(list(_without_cancelled(runs, flows)), flows)
    for run in runs:
        words = "\n".join(filter(None, (run.output.title, run.output.summary)))
        jobs.append(Job(run.name, run.conclusion, words, run.id if _is_actions(run) else None))
    return Jobs([job for job in jobs if not job.name.startswith(OURS)])


def _is_actions(run: CheckRun) -> bool:
    return bool(run.app and run.app.slug == "github-actions")


def _may_be_superseded(run: CheckRun, runs: list[CheckRun]) -> bool:
    """GitHub's "latest" is within each run of a workflow, so the jobs of earlier runs stay listed."""
    if not _is_actions(run):
        return False
    if run.conclusion in _FAILED:
        return any(other.name == run.name and other is not run for other in runs)
    return run.conclusion == "cancelled"


def _without_cancelled(runs: list[CheckRun], flows: list[WorkflowRun]) -> Iterator[CheckRun]:
    """Ending a draft can start a workflow again and cancel its first run.

    They are matched by workflow, since two workflows can each have a job of the same name.
    """
    cancelled = {flow.check_suite_id: flow.workflow_id for flow in flows if flow.conclusion == "cancelled"}
    running = {flow.workflow_id for flow in flows if flow.conclusion is None}
    finished = {flow.workflow_id for flow in flows if flow.conclusion in ("success", "failure")}
    for run in runs:
        workflow = cancelled.get(run.check_suite.id) if run.check_suite else None
        if workflow in running:
            yield replace(run, conclusion=None)
        elif workflow not in finished:
            yield run


def _without_repeated(runs: list[CheckRun], flows: list[WorkflowRun]) -> list[CheckRun]:
    """A failure gives way to the same job in a later run of its workflow, unless the job was left out there.

    The event must be the same too: a run for a push and one for the pull request test different trees.
    """
    by_suite = {flow.check_suite_id: flow for flow in flows}

    def is_repeated(run: CheckRun, again: CheckRun) -> bool:
        if again.name != run.name or again.conclusion in ("skipped", "cancelled"):
            return False
        first, second = (each.check_suite and by_suite.get(each.check_suite.id) for each in (run, again))
        if not (first and second):
            return False
        return second.id > first.id and (second.workflow_id, second.event) == (first.workflow_id, first.event)

    return [run for run in runs if run.conclusion not in _FAILED or not any(is_repeated(run, each) for each in runs)]


def has_more_to_start(client: Client, commit: str) -> bool:
    """A job that needs another has no check run yet. Suites with no run at all stay queued for ever."""
    suites = client.pages("checks.list_suites_for_ref", list[CheckSuite], "check_suites", ref=commit)
    return any(suite.latest_check_runs_count and suite.status != "completed" for suite in suites)


def logs(client: Client, jobs: Jobs) -> str:
    failed = [job for job in jobs.all if job.result in _FAILED][:MAX_LOGS]
    return "\n\n".join(f"== {listing({job.name})} ==\n{_log(client, job)}" for job in failed)


def _log(client: Client, job: Job) -> str:
    """Up to the last error, since a job ends with pages of tidying up."""
    if not job.actions_id:
        return shorten(plain(job.words), LOG_CHARACTERS)
    text = plain(_TIMESTAMP.sub("", client.tail(f"actions/jobs/{job.actions_id}/logs", LOG_BYTES)))
    before, error, after = text.rpartition("##[error]")
    return (before + error + after.partition("\n")[0] if error else text)[-LOG_CHARACTERS:]


def listing(names: set[str] | frozenset[str]) -> str:
    return shorten(" ".join(plain(", ".join(sorted(names))).split()), 300)
