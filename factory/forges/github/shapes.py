"""The fields of GitHub's answers that the factory reads. The rest is dropped on arrival."""

from datetime import datetime
from typing import Any

from factory.domain.record import Record


class User(Record, frozen=True):
    login: str
    type: str = "User"


class Permission(Record, frozen=True):
    permission: str


class Repo(Record, frozen=True):
    full_name: str
    permissions: dict[str, bool] = {}
    allow_merge_commit: bool = True
    allow_squash_merge: bool = True


class Tip(Record, frozen=True):
    sha: str
    ref: str = ""
    repo: Repo | None = None


class Listed(Record, frozen=True):
    number: int
    updated_at: datetime


class PullRequest(Record, frozen=True):
    number: int
    node_id: str
    html_url: str
    state: str
    title: str
    body: str | None
    head: Tip
    base: Tip
    draft: bool = False
    merged: bool = False
    merged_by: User | None = None
    merge_commit_sha: str | None = None
    mergeable_state: str = "unknown"


class Issue(Record, frozen=True):
    number: int
    html_url: str
    state: str
    title: str
    updated_at: datetime
    user: User | None
    body: str | None = None
    closed_by: User | None = None
    pull_request: dict[str, Any] | None = None


class Comment(Record, frozen=True):
    """In the conversation, on a line of the diff, or the body of a review."""

    id: int
    user: User | None
    body: str = ""
    state: str = ""
    path: str = ""
    line: int | None = None
    pull_request_review_id: int | None = None


class Label(Record, frozen=True):
    name: str


class Source(Record, frozen=True):
    issue: Issue | None = None


class Happening(Record, frozen=True):
    """An entry in an issue's timeline."""

    event: str = ""
    actor: User | None = None
    created_at: datetime | None = None
    label: Label | None = None
    source: Source | None = None


class Status(Record, frozen=True):
    context: str
    state: str
    description: str | None = None


class App(Record, frozen=True):
    slug: str = ""


class Output(Record, frozen=True):
    title: str | None = None
    summary: str | None = None


class SuiteId(Record, frozen=True):
    id: int


class CheckRun(Record, frozen=True):
    id: int
    name: str
    conclusion: str | None
    output: Output
    app: App | None = None
    check_suite: SuiteId | None = None


class WorkflowRun(Record, frozen=True):
    id: int
    event: str
    workflow_id: int
    conclusion: str | None
    check_suite_id: int | None = None


class CheckSuite(Record, frozen=True):
    status: str | None
    latest_check_runs_count: int


class Switch(Record, frozen=True):
    enabled: bool = False


class RequiredChecks(Record, frozen=True):
    contexts: tuple[str, ...] = ()
    strict: bool = False


class RequiredReviews(Record, frozen=True):
    bypass_pull_request_allowances: dict[str, Any] = {}


class Protection(Record, frozen=True):
    enabled: bool = True
    required_status_checks: RequiredChecks | None = None
    required_pull_request_reviews: RequiredReviews | None = None
    restrictions: dict[str, Any] | None = None
    enforce_admins: Switch = Switch()
    required_linear_history: Switch = Switch()
    required_signatures: Switch = Switch()
    required_conversation_resolution: Switch = Switch()
    lock_branch: Switch = Switch()


class Branch(Record, frozen=True):
    commit: Tip
    protected: bool
    protection: Protection = Protection()


class Rule(Record, frozen=True):
    type: str
    ruleset_id: int = 0
    parameters: dict[str, Any] = {}


class Ruleset(Record, frozen=True):
    name: str
    current_user_can_bypass: str = "unknown"
