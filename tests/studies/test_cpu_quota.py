"""The default thread and worker count follows the cgroup quota and the CPU affinity."""

import math
import os

import pytest

from longcop._base import threads
from longcop._base.cpu_quota import read_cpu_quota

VERSION_1 = "5:memory:/other\n4:cpu,cpuacct:/docker/a1\n0::/\n"


@pytest.mark.parametrize(
    ("memberships", "files", "expected"),
    [
        ("0::/\n", {"cpu.max": "150000 100000\n"}, 1.5),
        ("0::/\n", {"cpu.max": "max 100000\n"}, math.inf),
        ("0::/\n", {"cpu.max": ""}, math.inf),
        ("0::/a/b\n", {"a/b/cpu.max": "400000 100000\n", "a/cpu.max": "200000 100000\n"}, 2),
        ("0::/a/b\n", {"a/b/cpu.max": "50000 100000\n", "c/cpu.max": "10000 100000\n"}, 0.5),
        (VERSION_1, {"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        (VERSION_1, {"cpu/docker/a1/cpu.cfs_quota_us": "100\n", "cpu/docker/a1/cpu.cfs_period_us": "50\n"}, 2),
        (VERSION_1, {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, math.inf),
        (VERSION_1, {}, math.inf),
    ],
)
def test_quota_is_read_from_cgroup_files(tmp_path, memberships, files, expected):
    contents = {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | {"proc/self/cgroup": memberships}
    for name, text in contents.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert read_cpu_quota(str(tmp_path)) == expected


def test_system_without_cgroups_has_no_quota(tmp_path):
    assert read_cpu_quota(str(tmp_path)) == math.inf


@pytest.mark.parametrize(
    ("affinity_count", "quota", "expected"), [(64, 1.5, 2), (64, 0.1, 1), (3, 8, 3), (5, math.inf, 5)]
)
def test_default_thread_count_is_limited_by_affinity_and_quota(monkeypatch, affinity_count, quota, expected):
    monkeypatch.setattr(os, "process_cpu_count", lambda: affinity_count)
    monkeypatch.setattr(threads, "read_cpu_quota", lambda: quota)
    assert (threads.resolve_thread_count(None), threads.resolve_thread_count(7)) == (expected, 7)
