"""The CPU quota that Linux control groups impose on this process.

`loky.cpu_count` reads a quota too, but importing loky would add over half of NumPy's import time to a first call.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath


@cache
def read_cpu_quota(root: str = "/") -> float:
    """Return the smallest quota of this process's cgroups and their ancestors in CPUs, or infinity if there is none."""
    quotas = [math.inf]
    for paths in _list_quota_files(Path(root)):
        # The files are absent where the CPU controller is off. Without a limit, v2 has "max" and v1 has -1.
        with suppress(OSError, ValueError):
            quota, period = (int(field) for path in paths for field in path.read_bytes().split())
            if quota > 0:
                quotas.append(quota / period)
    return min(quotas)


def _list_quota_files(root: Path) -> Iterator[list[Path]]:
    """Yield the files that hold the quota and the period of each cgroup."""
    try:
        memberships = (root / "proc/self/cgroup").read_text(errors="surrogateescape").splitlines()
    except OSError:  # Only Linux has cgroups.
        return
    mount = root / "sys/fs/cgroup"
    for membership in memberships:
        _, controllers, name = membership.split(":", 2)
        cgroup = PurePosixPath(name.lstrip("/"))
        # A container mounts its cgroup at the top of the hierarchy, which is the last of the parents.
        for directory in (cgroup, *cgroup.parents):
            if not controllers:
                yield [mount / directory / "cpu.max"]
            elif "cpu" in controllers.split(","):
                yield [mount / "cpu" / directory / f"cpu.cfs_{field}_us" for field in ("quota", "period")]
