"""Runs a bootstrap in the core, on threads or on an executor."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from longcop._base.aliases import FloatArray, FloatSeries
from longcop._base.exceptions import ConvergenceWarning, DataError
from longcop._base.progress import open_progress_bar
from longcop._base.seeds import Seed, draw_core_seed
from longcop._base.threads import resolve_thread_count
from longcop._base.validation import check_choice, validate_integer
from longcop._inference.bootstrap import BootstrapResult
from longcop._parallel.scheduler import Chunk, run_chunks

MAX_REPLICATES = 10_000_000
CHUNKS_PER_WORKER = 4
MAX_MISSING_FRACTION = 0.1
"""A warning is issued if a coefficient is missing from more than this fraction of the replicates."""


@dataclass(frozen=True)
class BootstrapOptions:
    """The core's bootstrap options. The core calls `report` with the number of finished replicates."""

    n: int
    """The number of replicates."""
    parametric: bool
    seed: int
    threads: int
    report: Callable[[int], object]
    first: int = 0
    """The index of the first replicate, which selects its random stream."""


class BootstrapTarget(NamedTuple):
    """The estimates that a bootstrap replicates."""

    run: Callable[[BootstrapOptions], tuple[FloatArray, int]]
    """Returns a row per replicate, and the count of failed fits. An executor pickles it."""
    estimates: FloatSeries
    coefficient_names: list[str]
    """The names of the regression coefficients, whose range is unbounded."""
    sizes: tuple[int, int, int]
    """The fit's `nobs`, `n_subjects` and `n_dropped`."""
    subject_level_column_count: int


class BootstrapMixin(ABC):
    """The `bootstrap` method of a result."""

    @abstractmethod
    def _build_bootstrap_target(self, method: str) -> BootstrapTarget:
        """Return the estimates to replicate, or raise a ModelError if `method` does not apply to the model."""

    def bootstrap(
        self,
        n: int = 1000,
        method: Literal["subject", "parametric"] = "subject",
        *,
        seed: Seed = None,
        threads: int | None = None,
        progress: bool | None = None,
        executor: Any = None,
    ) -> BootstrapResult:
        """Refit the whole model to resampled subjects or to simulated data sets.

        Parameters
        ----------
        n : int, default 1000
            The number of replicates, at least 2.
        method : {"subject", "parametric"}, default "subject"
            Whether to resample subjects with replacement, or to simulate responses from the fitted model.
        seed : int or numpy.random.Generator, optional
            The source of random numbers. Equal seeds give equal results.
        threads : int, optional
            The maximum number of threads. The default is the number of available CPUs.
        progress : bool, optional
            Whether to show a progress bar. By default, one appears on a terminal or in a notebook.
        executor : concurrent.futures.Executor, optional
            Runs the same replicates in other processes or on other machines, as for `study`.

        Returns
        -------
        BootstrapResult
            The replicates, with standard errors and intervals.

        Raises
        ------
        ModelError
            If the model does not support `method`.
        DataError
            If fewer than two replicates can be fitted.
        """
        return run_bootstrap(self._build_bootstrap_target(method), n, method, seed, threads, progress, executor)


def run_bootstrap(
    target: BootstrapTarget,
    replicate_count: int,
    method: str,
    seed: Seed,
    threads: int | None,
    progress: bool | None,
    executor: Any,
) -> BootstrapResult:
    """Validate the arguments, show progress while the replicates run, and collect the result."""
    run, estimates, coefficient_names, sample_sizes, subject_level_column_count = target
    subject_count = sample_sizes[1]
    replicate_count = validate_integer("The number of replicates", replicate_count, 2, MAX_REPLICATES)
    check_choice("method", method, ("subject", "parametric"))
    if method == "subject" and subject_count < 2:
        raise DataError("One subject cannot be resampled. Use method='parametric'.")
    with open_progress_bar(progress, "Bootstrap", "fits") as report:
        options = BootstrapOptions(
            replicate_count,
            method == "parametric",
            draw_core_seed(seed),
            resolve_thread_count(threads),
            lambda finished_count: report(finished_count, replicate_count),
        )
        values, failed_count = (
            run(options) if executor is None else _run_on_executor(executor, run, options, len(estimates))
        )
    if replicate_count - failed_count < 2:
        raise DataError(
            f"{failed_count:,} of {replicate_count:,} replicates could not be fitted. The model needs more subjects."
        )
    if failed_count:
        message = (
            f"{failed_count:,} of {replicate_count:,} replicates could not be fitted, and are excluded from the "
            "intervals."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    missing_counts = np.isnan(values).sum(axis=0) - failed_count
    if missing_counts.max(initial=0) / replicate_count > MAX_MISSING_FRACTION:
        parameter_name = estimates.index[int(missing_counts.argmax())]
        message = (
            f"{missing_counts.max():,} of {replicate_count:,} replicates contain no row from which to estimate "
            f"{parameter_name}."
        )
        warnings.warn(f"{message} Its interval is unreliable; consider merging the rare level.", stacklevel=3)
    dof = max(subject_count - max(subject_level_column_count, 1), 1) if method == "subject" else None
    return BootstrapResult(method, failed_count, *sample_sizes, estimates, np.asarray(values), dof, coefficient_names)


def _run_on_executor(
    executor: Any,
    run: Callable[[BootstrapOptions], tuple[FloatArray, int]],
    options: BootstrapOptions,
    parameter_count: int,
) -> tuple[FloatArray, int]:
    values, failed_count, finished_count = np.empty((options.n, parameter_count)), 0, 0
    job = partial(_run_chunk, run, replace(options, threads=1, report=int))
    with closing(
        run_chunks(job, [Chunk(0, 0, options.n)], executor, options.threads, chunks_per_worker=CHUNKS_PER_WORKER)
    ) as chunk_results:
        for chunk, (chunk_values, chunk_failed_count) in chunk_results:
            values[chunk.start : chunk.stop] = chunk_values
            failed_count += chunk_failed_count
            options.report(finished_count := finished_count + len(chunk_values))
    return values, failed_count


def _run_chunk(
    run: Callable[[BootstrapOptions], tuple[FloatArray, int]], options: BootstrapOptions, chunk: Chunk
) -> tuple[FloatArray, int]:
    return run(replace(options, n=chunk.size, first=chunk.start))
