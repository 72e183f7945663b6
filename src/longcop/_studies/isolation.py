"""Runs replicates with one compute thread, and captures their warnings."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from longcop._base.threads import is_worker

_captured_warnings: ContextVar[list[Warning] | None] = ContextVar("captured_warnings", default=None)
_get_threadpool_controller = cache(ThreadpoolController)


class _ProcessSettings:
    """A reference-counted context that limits BLAS to one thread and redirects warnings.

    Both settings are process-wide, so the first chunk to enter applies them and the last to exit restores them.
    """

    def __init__(self) -> None:
        self.lock, self.reference_count, self.exit_stack = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            self.reference_count += 1
            if self.reference_count > 1:
                return
            self.exit_stack.enter_context(_get_threadpool_controller().limit(limits=1))
            self.exit_stack.enter_context(warnings.catch_warnings(action="always"))
            for category in (DeprecationWarning, PendingDeprecationWarning, ResourceWarning):
                warnings.simplefilter("ignore", category)
            original_showwarning = warnings.showwarning

            def capture_warning(message: Warning | str, category: type[Warning], *location: Any) -> None:
                if (captured_warnings := _captured_warnings.get()) is None:
                    return original_showwarning(message, category, *location)
                return captured_warnings.append(message if isinstance(message, Warning) else category(message))

            warnings.showwarning = capture_warning  # type: ignore[assignment]

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.reference_count -= 1
            if self.reference_count == 0:
                self.exit_stack.close()


_PROCESS_SETTINGS = _ProcessSettings()


@contextmanager
def isolate_replicates() -> Iterator[list[Warning]]:
    """Limit longcop and BLAS to one thread, and yield the list that captures the calling thread's warnings."""
    captured_warnings: list[Warning] = []
    with _PROCESS_SETTINGS, is_worker.set(True), _captured_warnings.set(captured_warnings):
        yield captured_warnings
