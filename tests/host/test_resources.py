import psutil
import pytest

from factory.host.resources import measure


def measured(root, membership, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | {"proc/self/cgroup": membership}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return measure(root, root=root)


def test_this_machine_is_measured_even_before_the_folder_exists(tmp_path):
    machine = measure(tmp_path / "not/yet")
    assert 0 < machine.free_memory <= psutil.virtual_memory().total
    assert 0 < machine.free_disk <= psutil.disk_usage(str(tmp_path)).total


def test_an_ancestors_limit_binds_and_idle_cache_counts_as_free(tmp_path):
    files = {"a/memory.max": 1000, "a/memory.current": 900, "a/memory.stat": "anon 600\ninactive_file 300"}
    assert measured(tmp_path, "0::/a/b", files | {"a/b/memory.max": "max"}).free_memory == 400


def test_a_version_1_container_sees_its_limit_at_the_top_of_the_tree(tmp_path):
    files = {"limit_in_bytes": 1000, "usage_in_bytes": 900, "stat": "total_inactive_file 50"}
    files = {f"memory/memory.{name}": text for name, text in files.items()}
    assert measured(tmp_path, "5:cpu,cpuacct:/docker/x\n4:memory:/docker/x", files).free_memory == 150


@pytest.mark.parametrize(("quota", "load"), [("50000 100000", 4), ("max 100000", 0)])
def test_a_group_that_starves_under_its_cpu_quota_is_loaded(tmp_path, monkeypatch, quota, load):
    monkeypatch.setattr(psutil, "getloadavg", lambda: (0, 0, 0))
    files = {"cpu.max": quota, "cpu.pressure": "some avg10=75.00 avg60=1.00 avg300=1.00 total=9"}
    assert measured(tmp_path, "0::/", files).load == load
