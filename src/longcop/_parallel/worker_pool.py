"""A pool of local worker processes that never outlive their parent."""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe

from loky import ProcessPoolExecutor
from loky.backend.context import LokyContext
from loky.backend.process import LokyProcess

THREAD_COUNT_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS")


class _KillableProcess(LokyProcess):  # type: ignore[misc]
    """Without psutil and `pgrep`, loky stops a worker with `kill`, which its POSIX processes do not implement.

    The resulting AttributeError would leave the workers running, and the interpreter would wait for them at exit.
    """

    def kill(self) -> None:
        if self.exitcode is None:
            os.kill(self.pid, signal.SIGTERM if sys.platform == "win32" else signal.SIGKILL)


class _KillableContext(LokyContext):  # type: ignore[misc]
    Process = _KillableProcess


@contextmanager
def open_worker_pool(worker_count: int) -> Iterator[Executor]:
    """Yield an executor of single-threaded processes, and kill them on exit even if they are busy."""
    # loky warns before it falls back to `kill`, although the fallback stops every worker.
    warnings.filterwarnings("ignore", "Failed to kill subprocesses", UserWarning, "loky")
    reader, writer = Pipe(duplex=False)
    with reader, writer:
        pool = ProcessPoolExecutor(
            worker_count,
            context=_KillableContext(),
            env=dict.fromkeys(THREAD_COUNT_VARIABLES, "1"),
            initializer=_exit_with_parent,
            initargs=(reader,),
        )
        try:
            yield pool
        finally:
            pool.shutdown(kill_workers=True)


def _exit_with_parent(reader: Connection) -> None:
    """Start a thread that exits this worker when the parent's end of the pipe `reader` closes.

    A killed parent cannot stop its workers, but every platform closes its file descriptors.
    """

    def exit_on_eof() -> None:
        with suppress(EOFError, OSError):
            reader.recv_bytes()
        os._exit(1)

    threading.Thread(target=exit_on_eof, daemon=True).start()
