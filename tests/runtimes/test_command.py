import subprocess
import sys
import tracemalloc

import pytest
from msgspec.structs import replace

from factory.domain.config import RuntimeConfig
from factory.domain.usage import Usage
from factory.runtimes.base import RuntimeFailure
from tests.runtimes.bench import PACKET


def shell(bench, script, **settings):
    bench.config = RuntimeConfig("command", ("bash", "-c", script), **settings)
    return bench


def test_the_packet_arrives_whole_even_when_only_a_complaint_is_new(bench):
    packet = shell(bench, "cat", models={"light": "tiny"}).run("It was not JSON.", model="light").result
    assert packet == {
        "role": "coder",
        "run": "R-00001",
        "goal": None,
        "task": {
            "id": "T-0001",
            "title": "Greet",
            "spec": "Say hello.",
            "criteria": [{"id": "C1", "text": "It greets."}],
        },
        "prompt": "You are the coder.\n\nThe whole task.\n\nIt was not JSON.",
        "schema": PACKET.schema,
        "model": "tiny",
        "model_url": None,
    }


def test_an_agent_need_not_read_its_packet(bench):
    packet = replace(PACKET, prompt="x" * 2_000_000)
    assert shell(bench, "echo {}").run(packet.prompt, packet=packet).result == {}


@pytest.mark.parametrize("flood", ["yes", "cat /dev/zero"])
@pytest.mark.slow
def test_memory_is_bounded_on_200_megabytes_of_output(bench, flood):
    tracemalloc.start()
    try:
        reply = shell(bench, f"{flood} | head -c 200M; {flood} | head -c 50M >&2; echo; echo {{}}; echo").run()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert reply.result == {}
    assert peak < 30e6


@pytest.mark.parametrize(
    "script",
    [
        "true",
        "echo '{}'; echo done",
        "echo '[]'",
        "echo '{\"summary\": '",
        r"""printf '{"a": "\xff"}'""",
        "printf '{\"a\":'; head -c 500k /dev/zero | tr '\\0' '['",
        "printf x; head -c 3M /dev/zero | tr '\\0' ' '; echo '{}'",
    ],
)
def test_only_a_whole_json_object_on_the_last_line_is_a_result(bench, script):
    assert shell(bench, script).run().result is None


@pytest.mark.parametrize(
    ("usage", "counted"),
    [('{"input": 7, "usd": 0.5}', Usage(input=7, usd=0.5)), ('{"input": 7.0}', Usage(input=7)), ('"lots"', Usage())],
)
def test_reported_usage_is_counted_and_left_out_of_the_result(bench, usage, counted):
    assert shell(bench, f"""echo '{{"usage": {usage}}}'""").run().result == {}
    assert bench.usage == counted
    assert bool(bench.texts("notice")) == (counted == Usage())


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (("sh", "-c", "echo {}; echo no disk >&2; exit 3"), r"exited with code 3 \(no disk\)"),
        (("no-such-agent",), "no-such-agent is missing"),
        (("./agent",), "not found"),
        ((), "no `command`"),
    ],
)
def test_a_program_that_fails_or_is_missing_is_a_fault_that_names_the_cause(bench, command, cause):
    bench.config = RuntimeConfig("command", command)
    with pytest.raises(RuntimeFailure, match=cause) as failure:
        bench.run()
    assert failure.value.ending == "fault"


@pytest.mark.parametrize("sandboxed", [True, False])
def test_a_child_left_running_does_not_hold_the_turn_open(bench, sandboxed):
    bench.sandboxed = sandboxed
    assert shell(bench, "sleep 600 & echo {}").run().result == {}


def test_a_virtual_environment_and_a_named_file_are_readable_but_not_their_neighbours(bench, owner, monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", owner / "env"], check=True)
    next(owner.glob("env/lib/*/site-packages")).joinpath("brain.py").write_text("ANSWER = 42")
    (owner / "diary").touch()
    (owner / "agent.py").write_text(
        "import brain, json, os\n"
        "print(json.dumps({'answer': brain.ANSWER, 'beside': sorted(os.listdir(os.path.dirname(__file__))),"
        " 'stage': os.environ['STAGE']}))"
    )
    monkeypatch.setenv("STAGE", "test")
    bench.config = RuntimeConfig("command", (str(owner / "env/bin/python"), str(owner / "agent.py")), env=("STAGE",))
    assert bench.run().result == {"answer": 42, "beside": ["agent.py", "env"], "stage": "test"}


@pytest.mark.parametrize(
    ("report", "ending"),
    [('"login", "reason": "No key."', "login"), ('"outage"', "outage"), ('"limit", "retry_after": -1', "fault")],
)
def test_a_program_can_say_that_its_model_is_unavailable(bench, report, ending):
    with pytest.raises(RuntimeFailure) as failure:
        shell(bench, f"""echo '{{"unavailable": {report}, "usage": {{"input": 7}}}}'; exit 1""").run()
    assert failure.value.ending == ending and bench.usage == Usage(input=7)
