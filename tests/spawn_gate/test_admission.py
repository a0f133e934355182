import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from factory.domain import facts
from factory.domain.machine import Machine
from factory.domain.plan.spawn_gate import AGEING, RUN_MEMORY, SPARE_MEMORY, WARM_UP
from factory.domain.run import is_agent
from tests.spawn_gate.floor import ROOMY, Floor


@pytest.mark.parametrize(
    ("scarce", "setting"),
    [({"free_memory": 0}, "free memory"), ({"free_disk": 0}, "min_free_disk_mb"), ({"load": 99}, "max_load")],
)
def test_a_strained_machine_runs_one_thing_at_a_time_and_the_rest_say_why(floor, scarce, setting):
    floor.machine = replace(ROOMY, **scarce)
    first, second = floor.task(), floor.task()
    assert floor.started() == [(first, "coder")]
    assert setting in floor.wait(second).reason
    assert floor.plan().deadline > floor.now
    floor.machine = ROOMY
    assert floor.started() == [(second, "coder")]


def test_runs_that_have_just_started_count_against_memory_before_they_show_in_it(floor):
    floor.machine = replace(ROOMY, free_memory=SPARE_MEMORY + 2 * RUN_MEMORY)
    for _ in range(4):
        floor.task()
    assert len(floor.tick()) == 2
    assert floor.tick() == []
    floor.now += WARM_UP
    assert len(floor.tick()) == 2


def test_agents_and_checks_have_separate_slots(floor):
    floor.set(max_agents=2, max_checks=1)
    coding, checking = [floor.task() for _ in range(3)], [floor.task("checking") for _ in range(2)]
    assert sorted(role for _, role in floor.started()) == ["check", "coder", "coder"]
    assert "max_agents = 2" in floor.wait(coding[2]).reason
    assert "max_checks = 1" in floor.wait(checking[1]).reason


def test_a_runtime_at_its_own_limit_leaves_the_slot_to_another(floor):
    other = {"kind": "command", "command": ["agent"]}
    floor.set(runtimes={"claude": {"max_agents": 1}, "other": other}, orgs={"cheap": {"coder": {"runtime": "other"}}})
    first, second, third = floor.task(), floor.task(), floor.task(org="cheap")
    assert [(run.task, run.order.runtime) for run in floor.tick()] == [(first, "claude"), (third, "other")]
    assert "runtimes.claude.max_agents" in floor.wait(second).reason


def test_finishing_comes_before_starting_whatever_the_priority(floor):
    floor.set(max_agents=3)
    floor.task(priority=9)
    begun, nearly_done = floor.task("coding"), floor.task("reviewing")
    assert floor.started() == [(nearly_done, "reviewer"), (nearly_done, "qa"), (begun, "coder")]


@pytest.mark.parametrize(("age", "winner"), [(AGEING, "T-0002"), (3 * AGEING, "T-0001")])
def test_waiting_raises_a_priority(floor, age, winner):
    floor.set(max_agents=1)
    floor.task(age=age)
    floor.task(priority=2)
    assert floor.started() == [(winner, "coder")]


def test_a_project_with_a_long_queue_shares_the_slots(floor):
    for project in "aaaaaabb":
        floor.task(project=project)
    assert sorted(run.project for run in floor.tick()) == ["a", "a", "b", "b"]


def test_a_freed_slot_goes_to_the_project_with_fewer_runs(floor):
    floor.set(max_agents=2)
    for _ in range(4):
        floor.task()
    floor.tick()
    late = floor.task(project="b")
    floor.set(max_agents=3)
    assert floor.started() == [(late, "coder")]


def test_tasks_on_the_same_files_take_turns(floor):
    first, second, apart = (floor.task(scope=(path,)) for path in ("src/", "src/cart.py", "docs/"))
    assert [task for task, _ in floor.started()] == [first, apart]
    assert first in floor.wait(second).reason


def test_a_goal_has_no_more_coders_than_it_was_staffed_with(floor):
    goal = floor.goal(parallelism=2)
    tasks = [floor.task(goal=goal) for _ in range(3)]
    assert len(floor.tick()) == 2
    assert goal in floor.wait(tasks[2]).reason


def test_nothing_starts_in_a_day_of_pause(floor):
    tasks = [floor.task(stage) for stage in ("todo", "checking", "reviewing")]
    floor.log(None, facts.Paused())
    for _ in range(24):
        floor.now += 3600
        assert floor.plan().actions == ()
    assert {floor.wait(task).command for task in tasks} == {"factory resume"}
    floor.log(None, facts.Resumed())
    assert {task for task, _ in floor.started()} == set(tasks)


def test_an_idle_factory_plans_nothing_and_sets_no_alarm(floor):
    planned = floor.plan()
    assert (planned.actions, planned.waits, planned.deadline) == ((), (), None)


@given(
    st.lists(
        st.tuples(st.sampled_from(["todo", "coding", "checking", "reviewing"]), st.sampled_from("ab")), min_size=1
    ),
    st.integers(1, 5),
    st.integers(1, 3),
    st.builds(Machine, st.integers(0, 4 << 30), st.floats(0, 12), st.integers(0, 2 << 30)),
)
def test_something_always_starts_no_slot_is_overfilled_and_all_that_waits_says_why(work, agents, checks, machine):
    floor = Floor()
    floor.set(max_agents=agents, max_checks=checks)
    floor.machine = machine
    tasks = {floor.task(*each) for each in work}
    runs = floor.tick()
    assert runs
    assert sum(is_agent(run.role) for run in runs) <= agents
    assert sum(run.role == "check" for run in runs) <= checks
    assert floor.tick() == []
    assert {run.task for run in runs} | {wait.subject for wait in floor.plan().waits if wait.reason} == tasks
