from factory.domain.transcript import Entry
from factory.runs.supervisor.watchdog import Watchdog


def after(calls, seconds=0.1, patience=600):
    watchdog, now = Watchdog(patience, 0), 0
    for call, output in calls:
        watchdog.hear(Entry("call", call, "Bash"), now)
        now += seconds
        watchdog.hear(Entry("output", output), now)
    return watchdog.complaint(now)


def test_one_failing_call_repeated_is_stuck():
    assert after([("make", "error")] * 5) is None
    assert "Bash: make" in after([("make", "error")] * 6)


def test_two_calls_that_undo_each_other_are_stuck():
    assert "repeating" in after([("edit a", "ok"), ("edit b", "ok")] * 6)


def test_a_repeated_call_is_healthy_while_its_output_or_the_work_between_changes():
    assert after([("make", f"{n} errors") for n in range(50)]) is None
    assert after([call for n in range(50) for call in [(f"edit {n}", "ok"), ("make", "error")]]) is None


def test_polling_a_slow_job_is_spared_for_as_long_as_a_command_may_take():
    assert after([("sleep 30; cat log", "")] * 19, seconds=30) is None
    assert "repeating" in after([("sleep 30; cat log", "")] * 22, seconds=30)


def test_the_limit_on_silence_scales_with_patience():
    assert "silent" in Watchdog(600, 0).complaint(1300)
    assert Watchdog(3600, 0).complaint(3700) is None


def test_busy_work_has_a_cap_too():
    assert "no result" in after([(str(n), "") for n in range(30)], seconds=500)
