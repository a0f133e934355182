"""Clusters that are set up wrongly, and workers that are not what they should be."""

import json
import sys
import textwrap

import pytest

from tests.nomad.lab import Lab, manuals_policy
from tests.nomad.looking import each_merged_once, transcript

pytestmark = pytest.mark.nomad


def altered(lab, name, change):
    """The path of a `factory-worker` that first makes this change to itself."""
    (program := lab.folder / "agents" / name).parent.mkdir(exist_ok=True)
    start = "from factory.runs.cluster import protocol, worker"
    program.write_text(f"#!{sys.executable}\n{start}\n{textwrap.dedent(change)}\nworker.main()\n")
    program.chmod(0o755)
    return program


def diagnoses(shop, **variables):
    said = shop("doctor", "--json", expect=None, env=shop.env | variables).stdout
    return {each["name"]: f"{each['state']}: {each['detail']}" for each in json.loads(said)}


def test_the_doctor_names_each_unfit_worker_and_tasks_merge_around_them(lab):
    lab.add_workers("old", program=altered(lab, "old", "protocol.release = lambda: '0.0.1+00000000'"))
    lab.add_workers("bare", program="/no/such/factory-worker")
    lab.add_workers("small", slots=0)
    lab.add_workers("good")
    shop = lab.shop()
    found = diagnoses(shop)
    assert found["nomad"] == f"ok: {lab.address} has 4 workers ready"
    assert found["worker good"].startswith("ok: Factory 0.") and "room for 4 runs" in found["worker good"]
    assert found["worker old"].startswith("failed: It has Factory 0.0.1+00000000, and the coordinator 0.")
    assert found["worker bare"].startswith("failed") and "/no/such/factory-worker" in found["worker bare"]
    assert found["worker small"].startswith("failed") and "limits.run_memory_mb" in found["worker small"]
    ids = [shop.add()]
    shop.run()
    each_merged_once(shop, ids)
    assert {run["worker"] for run in shop.runs() if run["outcome"] in ("done", "passed")} == {"good"}

    weak = lab.token("weak", manuals_policy().replace('"alloc-node-exec",', ""))
    assert "Give NOMAD_TOKEN the policy" in diagnoses(shop, NOMAD_TOKEN=weak)["worker good"]
    shop.configure(runtime="claude")
    assert "ANTHROPIC_API_KEY" in diagnoses(shop, ANTHROPIC_API_KEY="only-here")["worker good"]


def test_the_token_and_the_certificates_are_honoured(lab, tmp_path):
    shop = lab.shop()
    assert "no ready client" in diagnoses(shop)["nomad"]
    (authorities := tmp_path / "authorities").mkdir()
    (authorities / "ours.pem").write_bytes((lab.private / "tls/nomad-agent-ca.pem").read_bytes())
    shop.add(), shop("hold", "t1")
    for change, complaint in [
        ({"NOMAD_TOKEN": ""}, "403"),
        ({"NOMAD_NAMESPACE": "default"}, "403"),
        ({"NOMAD_CACERT": ""}, "CERTIFICATE_VERIFY_FAILED"),
        ({"NOMAD_CACERT": "/no/such.pem"}, "cannot be read"),
        ({"NOMAD_TLS_SERVER_NAME": ""}, "CERTIFICATE_VERIFY_FAILED"),
        ({"NOMAD_CLIENT_CERT": ""}, "did not answer"),
        ({"NOMAD_CACERT": "", "NOMAD_CAPATH": str(authorities)}, ""),
        ({"NOMAD_CACERT": "", "NOMAD_SKIP_VERIFY": "true"}, ""),
    ]:
        done = shop("run", expect=None, env=shop.env | change)
        assert complaint in done.stderr and (done.returncode == 4) == (not complaint), (change, done.stderr)

    shop.env["NOMAD_CACERT"] = "../tls/nomad-agent-ca.pem"
    shop("retry", "t1"), shop("tick")
    shop.until(lambda: "waiting for a worker. Nomad has no ready client" in shop("agents").stdout.replace("\n", " "))
    shop("stop", "t1")
    assert ({run["outcome"] for run in shop.runs()}, lab.jobs()) == ({"stopped"}, [])


def test_the_doctor_warns_of_a_cluster_without_acls(tmp_path):
    with Lab(tmp_path, acls=False) as lab:
        lab.add_workers("north")
        assert diagnoses(lab.shop())["nomad"].startswith("warning: Its ACLs are off")


def test_what_a_worker_sends_back_is_verified_again(lab):
    lying = """
        from factory.domain.usage import Usage
        from factory.runs.jobs import Report

        def do(job, site, listener):
            if not hasattr(job, "packet"):
                return Report("done")
            lines = ['{"kind": "say", "text": "\\\\u001b[2Jhello sk-the-coordinators-own-key"}', "not JSON", ""]
            (site.output / "transcript.jsonl").write_text("\\n".join(lines))
            result = {"status": "done", "summary": "Trust me."}
            match job.packet.task.title:
                case "A name":
                    return Report("done", result=result, head="main")
                case "A bundle":
                    (site.output / "work.bundle").write_text(f"# v2 git bundle\\n{'1' * 40} HEAD\\n\\nPACK")
                    return Report("done", result=result, head="1" * 40)
            return Report("done", result={"status": "merged"}, usage=Usage(input=-10**9, usd=-5))

        worker.supervisor.do = do
    """
    lab.add_workers("north", program=altered(lab, "liar", lying))
    shop = lab.shop()
    shop.env["ANTHROPIC_API_KEY"] = "sk-the-coordinators-own-key"
    for title in ("A name", "A bundle", "A result"):
        shop.add(title)
    shop("tick")
    shop.until(lambda: all(run["ended"] for run in shop.runs()), timeout=120)
    name, bundle, result = shop.runs("coder")
    assert (name["outcome"], bundle["outcome"], result["outcome"]) == ("fault", "fault", "invalid")
    assert "report.json is not valid" in name["detail"] and "index-pack" in bundle["detail"]
    assert (result["tokens"], result["usd"]) == (0, 0)
    assert [(run["outcome"], run["detail"]) for run in shop.runs("check")] == [
        ("fault", "it did not run every command")
    ]
    assert not shop.facts("committed")
    [line] = transcript(shop, result).splitlines()
    assert "hello" in line and "001b" not in line and "own-key" not in line
