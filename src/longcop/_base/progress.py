"""The progress bar for long work."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from tqdm.auto import tqdm

from longcop._base.threads import is_worker


@contextmanager
def open_progress_bar(enabled: bool | None, title: str, unit: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a callback that takes the finished and the total step count, which is 0 while it is unknown.

    If `enabled` is None, the bar is shown on a terminal or in a notebook.
    """
    if enabled is None:
        is_interactive = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        enabled = is_interactive and not is_worker.get()
    if not enabled:
        yield lambda finished_count, total_count: None
        return

    with tqdm(desc=title, unit=f" {unit}", leave=False) as bar:

        def report_progress(finished_count: int, total_count: int) -> None:
            if total_count and total_count != bar.total:
                # Only `reset` passes a total to the notebook widget. Earlier steps must not count toward the rate.
                bar.reset(total_count)
                bar.n = bar.initial = bar.last_print_n = finished_count
                bar.refresh()
            bar.update(finished_count - bar.n)

        yield report_progress
        # The core does not report its last steps, and a notebook keeps an incomplete bar on display as a failure.
        bar.n = bar.total or bar.n
