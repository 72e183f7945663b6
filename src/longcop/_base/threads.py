"""The default thread count."""

import math
import os
from contextvars import ContextVar

from longcop._base.cpu_quota import read_cpu_quota
from longcop._base.validation import validate_integer

MAX_THREADS = 1024

is_worker: ContextVar[bool] = ContextVar("is_worker", default=False)
"""Whether the code runs in one of several parallel workers. The defaults are then one thread and no progress bar."""


def resolve_thread_count(threads: int | None) -> int:
    """Return `threads`, or if it is None the CPU count that this process's affinity and cgroup quota allow."""
    if threads is not None:
        return validate_integer("threads", threads, 1, MAX_THREADS)
    if is_worker.get():
        return 1
    return math.ceil(min(os.process_cpu_count() or 1, read_cpu_quota()))
