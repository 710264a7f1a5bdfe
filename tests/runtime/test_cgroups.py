"""The limits of containers and batch jobs, on mock file systems."""

import math

import pytest

from rrecpy.runtime import cgroups, threads
from rrecpy.runtime.memory import require_memory

MACHINES = {
    "no groups": (None, {}, math.inf, math.inf),
    "no limits": ("0::/user.slice", {"user.slice/memory.max": "max", "cpu.max": "max 100000"}, math.inf, math.inf),
    "docker": ("0::/", {"memory.max": "300000000", "cpu.max": "150000 100000"}, 3e8, 1.5),
    "slurm": (
        "0::/slurm/job_7/step_0/task_0",
        {
            "slurm/job_7/step_0/task_0/memory.max": "max",
            "slurm/job_7/step_0/memory.max": "900000000",
            "slurm/job_7/memory.max": "400000000",
            "slurm/job_8/memory.max": "1000",
            "slurm/cpu.max": "50000 100000",
        },
        4e8,
        0.5,
    ),
    "docker, version 1": (
        "5:memory:/docker/ab12\n3:cpu,cpuacct:/docker/ab12\n2:cpuset:/",
        {"memory/memory.limit_in_bytes": "500000000", "cpu/cpu.cfs_quota_us": "200", "cpu/cpu.cfs_period_us": "100"},
        5e8,
        2,
    ),
    "slurm, version 1": (
        "5:memory:/slurm/job_7/step_0\n3:cpu,cpuacct:/\n0::/",
        {
            "memory/memory.limit_in_bytes": "9223372036854771712",
            "memory/slurm/job_7/memory.limit_in_bytes": "600000000",
            "cpu/cpu.cfs_quota_us": "-1",
            "cpu/cpu.cfs_period_us": "100000",
        },
        6e8,
        math.inf,
    ),
}


def pretend(machine, root, monkeypatch):
    own, files, *limits = MACHINES[machine]
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | ({"proc/self/cgroup": own} if own else {})
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    monkeypatch.setattr(cgroups, "_ROOT", root)
    return limits


@pytest.mark.parametrize("machine", MACHINES)
def test_the_tightest_limit_is_found(machine, tmp_path, monkeypatch):
    expected = pretend(machine, tmp_path, monkeypatch)
    assert [cgroups.memory_limit(), cgroups.processor_limit()] == expected


def test_the_guard_and_the_threads_keep_to_a_jobs_limits(tmp_path, monkeypatch):
    pretend("slurm", tmp_path, monkeypatch)
    monkeypatch.setattr(threads, "_quota", cgroups.processor_limit)
    assert (threads.thread_count(None), threads.thread_count(3)) == (1, 3)
    require_memory(1.9e8, "This", "")
    with pytest.raises(MemoryError, match=r"limit is 0\.2 GB"):
        require_memory(2.1e8, "This", "")
