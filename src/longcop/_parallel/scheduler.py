"""Scheduling of numbered replicates on an executor, in chunks whose size adapts to the measured run time."""

import hashlib
import pickle
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import contextmanager
from typing import Any, NamedTuple

from longcop._base.exceptions import ModelError
lazy from longcop._parallel.pickling import pickle_job
lazy from longcop._parallel.worker_pool import open_worker_pool

TARGET_CHUNK_SECONDS = 0.25
CHUNK_SECONDS_PER_WORKER = 0.02
"""The target run time grows with the worker count, so that the scheduler handles at most 50 chunks per second."""
MIN_PARALLEL_SECONDS = 3.0
"""A shorter job runs in the calling process, since starting worker processes would take as long."""
MAX_CHUNK_SIZE = 20_000
MAX_CHUNK_GROWTH = 4
"""The maximum ratio of a chunk's size to that of the last timed chunk in its group."""
MIN_RECORDED_SECONDS = 1e-9
SUBMITTED_CHUNKS_PER_WORKER = 2
POLL_INTERVAL_SECONDS = 2


class Chunk(NamedTuple):
    """The replicates of `group` with indices from `start` to `stop`, exclusive. They have similar run times."""

    group: int
    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start


class ChunkQueue:
    """A queue of pending replicates, from which chunks of adaptive size are removed."""

    def __init__(self, chunks: Iterable[Chunk], chunks_per_worker: int | None) -> None:
        self.pending, self.chunks_per_worker = deque(chunks), chunks_per_worker
        self.remaining_count = self.total_count = sum(chunk.size for chunk in self.pending)
        self.last_timings: dict[int, tuple[int, float]] = {}

    def pop_chunk(self, worker_count: int) -> Chunk:
        """Remove and return the next chunk, sized for `worker_count` workers and its group's last run time."""
        head = self.pending.popleft()
        last_size, last_seconds = self.last_timings.get(head.group, (0, 1.0))
        target_size = max(TARGET_CHUNK_SECONDS, CHUNK_SECONDS_PER_WORKER * worker_count) * last_size / last_seconds
        # Chunks shrink toward the end, so that the workers finish together.
        balanced_size = self.remaining_count / (2 * worker_count)
        size = max(int(min(target_size, MAX_CHUNK_GROWTH * last_size, balanced_size, head.size, MAX_CHUNK_SIZE)), 1)
        if self.chunks_per_worker:
            size = min(-(-self.total_count // (self.chunks_per_worker * worker_count)), head.size)
        if size < head.size:
            self.pending.appendleft(head._replace(start=head.start + size))
        self.remaining_count -= size
        return head._replace(stop=head.start + size)

    def record_timing(self, chunk: Chunk, seconds: float) -> None:
        self.last_timings[chunk.group] = chunk.size, max(seconds, MIN_RECORDED_SECONDS)


def run_chunks[Output](
    job: Callable[[Chunk], Output],
    chunks: Iterable[Chunk],
    executor: Any,
    worker_count: int,
    chunks_per_worker: int | None = None,
) -> Generator[tuple[Chunk, Output]]:
    """Split `chunks`, run `job` on each part, and yield `(chunk, output)` in order of completion.

    If `executor` is None, the job starts in this process, and moves to `worker_count` local processes if it is slow.
    If `chunks_per_worker` is given, it fixes the number of chunks per worker, for a job with a high setup cost per
    chunk.
    """
    if executor is not None and (isinstance(executor, type) or not hasattr(executor, "submit")):
        raise ModelError(f"executor must be a concurrent.futures executor or a Dask Client, not {executor!r:.60}.")
    queue, start_time = ChunkQueue(chunks, chunks_per_worker), time.perf_counter()
    pickled_job = pickle_job(job) if executor is not None or worker_count > 1 else b""
    while executor is None and queue.remaining_count:
        seconds, output = _time_job(job, chunk := queue.pop_chunk(1))
        queue.record_timing(chunk, seconds)
        yield chunk, output
        # The first replicates include import and setup time, so they would overestimate the remaining time.
        elapsed_seconds = time.perf_counter() - start_time
        if (
            worker_count > 1
            and elapsed_seconds > TARGET_CHUNK_SECONDS
            and max(elapsed_seconds, queue.remaining_count * seconds / chunk.size) > MIN_PARALLEL_SECONDS
        ):
            break
    if queue.remaining_count:
        yield from _run_on_executor(pickled_job, queue, executor, min(worker_count, queue.remaining_count))


@contextmanager
def _open_executor(executor: Any, worker_count: int) -> Iterator[tuple[Any, Callable[[], int]]]:
    """Yield an executor and a function that counts its workers. If `executor` is None, start local processes."""
    if hasattr(executor, "get_executor"):  # A Dask client, whose cluster may grow.
        yield executor.get_executor(pure=False), lambda: max(sum(executor.nthreads().values()), 1)
    elif executor is not None:
        yield executor, lambda: getattr(executor, "_max_workers", worker_count)
    else:
        with open_worker_pool(worker_count) as pool:
            yield pool, lambda: worker_count


def _run_on_executor(
    pickled_job: bytes, queue: ChunkQueue, executor: Any, worker_count: int
) -> Iterator[tuple[Chunk, Any]]:
    job_key, next_poll_time = hashlib.sha256(pickled_job).hexdigest(), 0.0
    running: dict[Future[Any], Chunk] = {}
    try:
        with _open_executor(executor, worker_count) as (pool, count_workers):
            while queue.remaining_count or running:
                if time.monotonic() > next_poll_time:
                    next_poll_time, current_worker_count = time.monotonic() + POLL_INTERVAL_SECONDS, count_workers()
                while queue.remaining_count and len(running) < SUBMITTED_CHUNKS_PER_WORKER * current_worker_count:
                    chunk = queue.pop_chunk(current_worker_count)
                    running[pool.submit(_run_pickled_job, job_key, pickled_job, chunk)] = chunk
                for future in wait(running, POLL_INTERVAL_SECONDS, FIRST_COMPLETED).done:
                    seconds, output = future.result()
                    queue.record_timing(chunk := running.pop(future), seconds)
                    yield chunk, output
    except BrokenExecutor as error:
        raise RuntimeError(
            "A worker process died, possibly because it ran out of memory. A checkpoint retains completed replicates."
        ) from error
    finally:
        # This follows the local pool's shutdown, which fails on a cancelled future before it kills the workers.
        for future in running:
            future.cancel()


_job_cache: dict[str, Callable[[Chunk], Any]] = {}
"""The last job that this worker unpickled, keyed by its digest, so that the job's caches persist between chunks."""


def _run_pickled_job(job_key: str, pickled_job: bytes, chunk: Chunk) -> tuple[float, Any]:
    if (job := _job_cache.get(job_key)) is None:
        _job_cache.clear()
        job = _job_cache[job_key] = pickle.loads(pickled_job)
    return _time_job(job, chunk)


def _time_job[Output](job: Callable[[Chunk], Output], chunk: Chunk) -> tuple[float, Output]:
    """Return the run time of `job(chunk)` in seconds, and its output."""
    start_time = time.perf_counter()
    output = job(chunk)
    return time.perf_counter() - start_time, output
