"""`factory doctor` on a project's token."""

import pytest

from factory.desk.doctor import github
from factory.desk.doctor.diagnosis import Patient

pytestmark = pytest.mark.github


def examine(rig):
    [found] = github.examine(Patient(rig.shop.home, rig.world.config, stand_in=None))
    return found.state, found.detail


def test_a_sound_token_passes_and_nothing_is_written(rig):
    state, detail = examine(rig)
    assert state == "ok" and "land on main by a push" in detail
    assert {each.verb for each in rig.server.exchanges} == {"GET"}


def test_a_dead_token_a_missing_permission_and_unsafe_protection_each_fail_with_the_fix(rig):
    def failure():
        state, detail = examine(rig)
        assert state == "failed"
        return detail

    rig.server.fail("repos_get", 401, "Bad credentials")
    assert "Set GH_ENTERPRISE_TOKEN" in failure()
    rig.server.fail("checks_list_for_ref", 403, "No", {"x-accepted-github-permissions": "checks=read"})
    assert "checks=read" in failure()
    rig.github.protect(strict=False)
    assert "Require branches to be up to date" in failure()


def test_no_token_is_a_warning_until_the_project_has_used_github_and_then_a_failure(rig, monkeypatch):
    def without_a_token():
        with monkeypatch.context() as patch:
            patch.setattr(github.Access, "token", None)
            return examine(rig)[0]

    assert without_a_token() == "warning"
    rig.add()
    rig.agents()
    assert without_a_token() == "failed"
