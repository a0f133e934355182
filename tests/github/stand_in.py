"""One repository on GitHub, as far as the factory can tell: stateful, over a real bare repository."""

import threading
from collections import defaultdict
from datetime import UTC, datetime
from itertools import count
from typing import NamedTuple

from tests.github.server import Refusal
from tests.support.repos import git

SITE = "https://github.example.com/acme/shop"
FACTORY = "robot"


def user(login):
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


class Flow(NamedTuple):
    workflow: int
    conclusion: str | None
    jobs: dict
    event: str = "pull_request"


class GitHub:
    def __init__(self, bare, clock):
        self.bare, self.clock, self.lock, self._ids = bare, clock, threading.RLock(), count(1000)
        self.roles = {FACTORY: "write", "alice": "write", "reader": "read"}
        self.issues, self.logs, self.rules, self.bypass, self.protection = {}, {}, [], "never", None
        self.statuses, self.runs = defaultdict(dict), defaultdict(dict)
        self.ci = lambda commit: {}
        """The conclusion of each job on a commit, None while it runs."""
        self.workflow_runs = lambda commit: []
        """More CI, as a `Flow` for each run of a workflow, oldest first. Each is a check suite of its own."""
        self.transferred = {}
        """The issues that are now another repository's, by their number here."""
        self.before_merge = lambda: None
        self._base = None

    # What people do

    def _now(self):
        return datetime.fromtimestamp(int(self.clock()), UTC).isoformat().replace("+00:00", "Z")

    def _touch(self, number, **changes):
        self.issues[number] |= {"updated_at": self._now(), **changes}

    def open_issue(self, title, body="", by="alice"):
        number = len(self.issues) + 1
        lists = {key: [] for key in ("labels", "comments", "reviews", "on_lines", "timeline")}
        self.issues[number] = {
            "number": number,
            "title": title,
            "body": body,
            "user": user(by),
            "state": "open",
            **lists,
        }
        self._touch(number)
        return number

    def open_pull(self, branch, title, body="", by="alice", draft=False, fork=False):
        number = self.open_issue(title, body, by)
        self._touch(number, branch=branch, sha=None, base="main", draft=draft, merged=False, fork=fork)
        self.refresh()
        return number

    def label(self, number, name, by="alice"):
        event = {"event": "labeled", "actor": user(by), "label": {"name": name}, "created_at": self._now()}
        self.issues[number]["timeline"].append({"_as": "labeled-issue-event", **event})
        self._touch(number, labels=[name])

    def refer(self, pull, issue):
        event = {"event": "cross-referenced", "source": {"issue": self.issues_get(pull)}}
        self.issues[issue]["timeline"].append({"_as": "timeline-cross-referenced-event", **event})

    def comment(self, number, body, by="alice", kind="comments", **more):
        self.issues[number][kind].append(comment := {"id": next(self._ids), "body": body, "user": user(by), **more})
        self._touch(number)
        return comment

    def review(self, number, state, body="", by="alice"):
        self.comment(number, body, by, "reviews", state=state)

    def close(self, number, by="alice"):
        self._touch(number, state="closed", closed_by=user(by))

    def transfer(self, number, new_number):
        url = f"https://github.example.com/acme/elsewhere/issues/{new_number}"
        self.transferred[number] = self.issues_get(number) | {"number": new_number, "html_url": url}

    def retarget(self, number, branch):
        git(self.bare, "update-ref", f"refs/heads/{branch}", self.tip())
        self._touch(number, base=branch)

    def merge(self, number, by="alice", message="Merge it", squash=False):
        target = self.issues[number]["base"]
        base, head = self.tip(target), self.issues[number]["sha"]
        parents = ("-p", base) if squash else ("-p", base, "-p", head)
        tree = git(self.bare, "merge-tree", "--write-tree", base, head)
        made = git(self.bare, "commit-tree", *parents, tree, input=message)
        git(self.bare, "update-ref", f"refs/heads/{target}", made)
        self._touch(number, state="closed", merged=True, merged_by=user(by), merge_commit_sha=made)
        return made

    def commit(self, branch, files, start=None):
        parent = start or self.tip(branch)
        entries = {line.partition("\t")[2]: line for line in git(self.bare, "ls-tree", parent).splitlines()}
        for name, text in files.items():
            entries[name] = f"100644 blob {git(self.bare, 'hash-object', '-w', '--stdin', input=text)}\t{name}"
        tree = git(self.bare, "mktree", input="\n".join(entries.values()))
        made = git(self.bare, "commit-tree", "-p", parent, "-m", "By hand", tree)
        git(self.bare, "update-ref", f"refs/heads/{branch}", made)
        return made

    def protect(self, contexts=("factory/gate",), strict=True, approvals=0, admins=True, linear=False):
        self.protection = {
            "required_status_checks": {"strict": strict, "contexts": list(contexts), "checks": []},
            "required_pull_request_reviews": {"required_approving_review_count": approvals},
            "enforce_admins": {"enabled": admins},
            "required_linear_history": {"enabled": linear},
        }
        git(self.bare, "config", "receive.hideRefs", "refs/heads/main")  # Git then refuses every push to it.

    # What GitHub does by itself

    def tip(self, branch="main"):
        ref = self.bare / "refs/heads" / branch
        return ref.read_text().strip() if ref.exists() else None

    def holds(self, commit, tip=None):
        return git(self.bare, "merge-base", commit, tip or self.tip(), check=False) == commit

    @property
    def pulls(self):
        return [issue for issue in self.issues.values() if "branch" in issue]

    def refresh(self):
        moved, self._base = self._base != self.tip(), self.tip()
        for pull in (pull for pull in self.pulls if pull["state"] == "open"):
            if (sha := self.tip(pull["branch"])) != pull["sha"]:
                self._touch(pull["number"], sha=sha)
                git(self.bare, "update-ref", f"refs/pull/{pull['number']}/head", sha)
            if moved and self.holds(sha):
                self._touch(pull["number"], state="closed", merged=True, merge_commit_sha=self._base)

    def _mergeable(self, pull):
        """A draft has no state of its own."""
        if not self.protection:
            return "clean"
        checks, sha = self.protection["required_status_checks"], pull["sha"]
        if checks["strict"] and not self.holds(self.tip(), sha):
            return "behind"
        results = self.statuses[sha] | self.ci(sha)
        approvals = sum(review["state"] == "APPROVED" for review in pull["reviews"])
        needed = self.protection["required_pull_request_reviews"]["required_approving_review_count"]
        passed = all(results.get(context) == "success" for context in checks["contexts"])
        return "clean" if passed and approvals >= needed else "blocked"

    def graphql(self, query, variables):
        assert "markPullRequestReadyForReview(input: {pullRequestId: $id})" in query
        self._touch(int(variables["id"].removeprefix("PR_")), draft=False)
        return {"data": {"markPullRequestReadyForReview": {"clientMutationId": None}}}

    # The API

    def repos_get(self):
        return {
            "full_name": "acme/shop",
            "permissions": {"admin": self.roles[FACTORY] == "admin", "push": True, "pull": True},
        }

    def repos_get_branch(self, branch):
        protected = bool(self.protection or self.rules)
        return {
            "commit": {"sha": self.tip(branch)},
            "protected": protected,
            "protection": {"enabled": bool(self.protection)},
        }

    def repos_get_branch_protection(self, branch):
        return self.protection

    def repos_get_branch_rules(self, branch):
        return [{"ruleset_id": 7, **rule} for rule in self.rules]

    def repos_get_repo_ruleset(self, ruleset_id):
        return {"name": "Main", "current_user_can_bypass": self.bypass}

    def repos_get_collaborator_permission_level(self, username):
        return {"permission": self.roles.get(username, "read")}

    def repos_create_commit_status(self, sha, state, context, description):
        assert len(description) <= 140
        self.statuses[sha][context] = state
        return {"state": state, "context": context}

    def repos_get_combined_status_for_ref(self, ref):
        statuses = [{"context": context, "state": state} for context, state in self.statuses[ref].items()]
        return {"total_count": len(statuses), "statuses": statuses}

    def checks_list_for_ref(self, ref, filter):
        runs = []
        for name, conclusion in self.ci(ref).items():
            id = self.runs[ref].setdefault(name, next(self._ids))
            self.logs[id] = (
                f"2027-01-01T00:00:00.0Z {name} says 2 + 2 is not 5\n##[error]Exit code 1\n" + "Tidying\n" * 999
            )
            status = "completed" if conclusion else "in_progress"
            runs.append(
                {"id": id, "name": name, "status": status, "conclusion": conclusion, "app": {"slug": "github-actions"}}
            )
        for suite, flow in enumerate(self.workflow_runs(ref), 100):
            common = {"app": {"slug": "github-actions"}, "check_suite": {"id": suite}}
            for name, conclusion in flow.jobs.items():
                self.logs[id := self.runs[ref].setdefault((suite, name), next(self._ids))] = f"{name}: {conclusion}"
                runs.append({"id": id, "name": name, "conclusion": conclusion, **common})
        return {"total_count": len(runs), "check_runs": runs}

    def actions_list_workflow_runs_for_repo(self, head_sha):
        runs = [
            {"id": suite, "check_suite_id": suite, "workflow_id": workflow, "conclusion": conclusion, "event": event}
            for suite, (workflow, conclusion, _, event) in enumerate(self.workflow_runs(head_sha), 100)
        ]
        return {"total_count": len(runs), "workflow_runs": runs}

    def checks_list_suites_for_ref(self, ref):
        """With one from an app that never runs anything, as is common."""
        jobs = self.ci(ref)
        own = {"status": "completed" if all(jobs.values()) else "in_progress", "latest_check_runs_count": len(jobs)}
        return {"total_count": 2, "check_suites": [own, {"status": "queued", "latest_check_runs_count": 0}]}

    def actions_download_job_logs_for_workflow_run(self, job_id):
        return job_id

    def _pull(self, pull):
        keys = ("number", "title", "body", "user", "state", "updated_at", "draft", "merge_commit_sha")
        return {key: pull[key] for key in keys if key in pull} | {
            "node_id": f"PR_{pull['number']}",
            "html_url": f"{SITE}/pull/{pull['number']}",
            "head": {
                "ref": pull["branch"],
                "sha": pull["sha"],
                "repo": {"full_name": "fork/shop" if pull["fork"] else "acme/shop"},
            },
            "base": {"ref": pull["base"], "sha": self.tip(pull["base"]), "repo": {"full_name": "acme/shop"}},
        }

    def pulls_list(self, state, head=None, sort=None, direction=None):
        assert state == "all" and (head or (sort, direction) == ("updated", "desc"))
        pulls = [pull for pull in self.pulls if head in (None, f"acme:{pull['branch']}")]
        return [self._pull(pull) for pull in sorted(pulls, key=lambda pull: pull["updated_at"], reverse=True)]

    def pulls_get(self, pull_number):
        pull = self.issues[pull_number]
        state = self._mergeable(pull) if pull["state"] == "open" else "unknown"
        return self._pull(pull) | {
            "merged": pull["merged"],
            "merged_by": pull.get("merged_by"),
            "mergeable_state": state,
        }

    def pulls_create(self, title, body, head, base, draft=False):
        if not self.tip(head) or any(pull["branch"] == head and pull["state"] == "open" for pull in self.pulls):
            raise Refusal(422, "Validation Failed")
        return self.pulls_get(self.open_pull(head, title, body, FACTORY, draft))

    def pulls_update(self, pull_number, **changes):
        self._touch(pull_number, **changes)
        return self.pulls_get(pull_number)

    def pulls_merge(self, pull_number, sha, merge_method, commit_title, commit_message):
        self.before_merge()
        self.refresh()
        pull = self.issues[pull_number]
        if sha != pull["sha"]:
            raise Refusal(409, "Head branch was modified. Review and try the merge again.")
        if pull["state"] != "open" or pull["draft"] or self._mergeable(pull) != "clean":
            raise Refusal(405, "Pull Request is not mergeable")
        made = self.merge(pull_number, FACTORY, f"{commit_title}\n\n{commit_message}", merge_method == "squash")
        return {"sha": made, "merged": True}

    def pulls_list_reviews(self, pull_number):
        return self.issues[pull_number]["reviews"]

    def pulls_list_review_comments(self, pull_number):
        return self.issues[pull_number]["on_lines"]

    def issues_get(self, issue_number):
        if not (issue := self.issues.get(issue_number)):
            raise Refusal(404, "Not Found")
        keys = ("number", "title", "body", "user", "state", "updated_at", "closed_by")
        kind, more = ("pull", {"pull_request": {}}) if "branch" in issue else ("issues", {})
        return {key: issue[key] for key in keys if key in issue} | {"html_url": f"{SITE}/{kind}/{issue_number}", **more}

    def issues_list_for_repo(self, labels, state, direction):
        found = (issue for issue in self.issues.values() if labels in issue["labels"] and issue["state"] == state)
        return [self.issues_get(issue["number"]) for issue in found]

    def issues_update(self, issue_number, **changes):
        self._touch(issue_number, **changes)
        return self.issues_get(issue_number)

    def issues_list_events_for_timeline(self, issue_number):
        return self.issues[issue_number]["timeline"]

    def issues_list_comments(self, issue_number):
        return self.issues[issue_number]["comments"]

    def issues_create_comment(self, issue_number, body):
        assert len(body) <= 65536
        return self.comment(issue_number, body, FACTORY)

    def issues_update_comment(self, comment_id, body):
        for number, issue in self.issues.items():
            for comment in (each for each in issue["comments"] if each["id"] == comment_id):
                comment["body"] = body
                self._touch(number)
                return comment
        raise Refusal(404, "Not Found")
