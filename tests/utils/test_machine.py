"""Resource limits, read from a mock cgroup directory."""

import os

import pytest

from bearpipe.utils import machine


@pytest.fixture
def create_cgroups(tmp_path, monkeypatch):
    def write_files(membership, files):
        for name, contents in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{contents}\n")

    monkeypatch.setattr(machine, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(machine, "_CGROUP_MEMBERSHIP_FILE", tmp_path / "membership")
    monkeypatch.setattr(os, "process_cpu_count", lambda: 8)
    machine._read_cgroup_settings.cache_clear()
    yield write_files
    machine._read_cgroup_settings.cache_clear()


@pytest.mark.parametrize("directory", ["cpu,cpuacct", "cpu,cpuacct/job"])
@pytest.mark.parametrize(("quota", "expected"), [(-1, 8), (1000, 1), (125_000, 3), (900_000, 8)])
def test_a_v1_quota_limits_the_cpu_count(create_cgroups, directory, quota, expected):
    files = {f"{directory}/cpu.cfs_quota_us": quota, f"{directory}/cpu.cfs_period_us": 50_000}
    create_cgroups("4:cpu,cpuacct:/job", files)
    assert machine.count_available_cpus() == expected


def test_the_lowest_v2_quota_limits_the_cpu_count(create_cgroups):
    files = {"cpu.max": "400000 100000", "job/cpu.max": "150000 100000", "job/task/cpu.max": "max 100000"}
    create_cgroups("0::/job/task", files)
    assert machine.count_available_cpus() == 2


def test_a_cgroup_limits_the_default_memory(create_cgroups):
    create_cgroups("0::/job", {"memory.max": "max", "job/memory.max": 4000})
    assert machine.get_default_memory_limit() == 3000
