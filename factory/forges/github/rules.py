"""What a base's protection allows, from its classic rule and its rulesets together."""

from typing import Literal, NamedTuple

from factory.domain.errors import FactoryError
from factory.forges.github.client import Client, Forbidden, Rejected
from factory.forges.github.shapes import Branch, Protection, Repo, RequiredChecks, Rule, Ruleset

OURS = "factory/"
"""The prefix of the factory's own statuses, which are never evidence."""

_HARMLESS = {"creation", "deletion", "non_fast_forward", "required_linear_history", "copilot_code_review"}
"""Rules that a fast-forward can keep. Any other may be passed only by a bypass, which an admin's push uses unasked."""


class Rules(NamedTuple):
    way: Literal["push", "merge"]
    required: frozenset[str] = frozenset()
    obstacle: str = ""


def read(client: Client, name: str, branch: Branch, squash: bool) -> Rules:
    repo = repository(client)
    rules = _rules(client, name)
    classic = _classic(client, name, branch)
    checks = (classic or branch.protection).required_status_checks or RequiredChecks()
    required, strict = set(checks.contexts), checks.strict and bool(checks.contexts)
    for rule in rules:
        if contexts := {each["context"] for each in rule.parameters.get("required_status_checks", ())}:
            required |= contexts
            strict = strict or bool(rule.parameters.get("strict_required_status_checks_policy"))
    theirs = frozenset(context for context in required if not context.startswith(OURS))
    if classic is None:
        return Rules("merge", theirs, f"{name} is protected, and the token needs Administration: read to see how")
    binding = [rule for rule in rules if rule.type not in _HARMLESS]
    way: Literal["push", "merge"] = "merge" if binding or _binds(classic) else "push"
    linear = classic.required_linear_history.enabled or any(rule.type == "required_linear_history" for rule in rules)
    if linear and not squash:
        return Rules(way, theirs, f"{name} requires a linear history: set the project's `squash = true`")
    if way == "push":
        return Rules(way, theirs)
    return Rules(way, theirs, _unsafe(name, repo, binding, strict, squash) or _bypass(client, classic, binding))


def repository(client: Client) -> Repo:
    access = client.access
    try:
        repo = client.get("repos.get", Repo)
    except Rejected:
        raise FactoryError(f"The token cannot see {access.slug}. Give it that repository, or mend `repo`.") from None
    if repo.permissions.get("push") is False and any(repo.permissions.values()):
        raise Forbidden(f"The token's account cannot write to {access.slug}. Give it the Write role.")
    return repo


def _rules(client: Client, name: str) -> list[Rule]:
    try:
        return client.pages("repos.get_branch_rules", list[Rule], branch=name)
    except Forbidden as refusal:
        if "Upgrade to GitHub" in str(refusal):  # A private repository on a plan that has no rulesets.
            return []
        raise


def _classic(client: Client, name: str, branch: Branch) -> Protection | None:
    """None if there is one that the token cannot read."""
    if not (branch.protected and branch.protection.enabled):
        return Protection()
    try:
        return client.get("repos.get_branch_protection", Protection, branch=name)
    except (Forbidden, Rejected) as refusal:
        return Protection() if "Branch not protected" in str(refusal) else None


def _binds(classic: Protection) -> bool:
    checks = classic.required_status_checks and classic.required_status_checks.contexts
    people = classic.required_pull_request_reviews is not None or classic.restrictions is not None
    switches = (classic.required_signatures, classic.required_conversation_resolution, classic.lock_branch)
    return bool(checks or people or any(switch.enabled for switch in switches))


def _unsafe(name: str, repo: Repo, rules: list[Rule], strict: bool, squash: bool) -> str:
    if any(rule.type == "merge_queue" for rule in rules):
        return f'{name} has "Require merge queue", which would land a tree that the factory has not checked'
    if any(rule.type == "update" for rule in rules):
        return f'{name} has "Restrict updates", which only a bypass can pass'
    if not strict:
        return (
            f'{name} is protected without "Require branches to be up to date before merging" and a required check,'
            " so GitHub could merge a tree that the factory has not checked"
        )
    if squash and not repo.allow_squash_merge:
        return 'the repository lacks "Allow squash merging", and the project has `squash = true`'
    if not squash and not repo.allow_merge_commit:
        return 'the repository lacks "Allow merge commits": turn that on, or set the project\'s `squash = true`'
    method = "squash" if squash else "merge"
    if any(method not in rule.parameters.get("allowed_merge_methods", [method]) for rule in rules):
        return f'a ruleset on {name} lacks {method} in "Allowed merge methods": add it, or change `squash`'
    return ""


def _bypass(client: Client, classic: Protection, rules: list[Rule]) -> str:
    """The API has no way to decline a bypass, so a token that may have one does not merge.

    Only a ruleset says whether it has. A classic rule can also be bypassed by a custom role, a team or an app.
    """
    if _binds(classic) and not classic.enforce_admins.enabled:
        return 'the base lacks "Do not allow bypassing the above settings"'
    if (reviews := classic.required_pull_request_reviews) and any(reviews.bypass_pull_request_allowances.values()):
        return 'the base has "Allow specified actors to bypass required pull requests": turn it off, or use a ruleset'
    for id in sorted({rule.ruleset_id for rule in rules}):
        ruleset = client.get("repos.get_repo_ruleset", Ruleset, ruleset_id=id)
        if ruleset.current_user_can_bypass != "never":
            return f'the token\'s account may be on the "Bypass list" of the ruleset {ruleset.name!r}: take it off'
    return ""
