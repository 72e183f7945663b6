"""Runs a simulation study."""

import os
import warnings
from collections.abc import Callable, Mapping
from contextlib import closing, nullcontext
from typing import Any

import numpy as np

from longcop._base.exceptions import ConvergenceWarning, ModelError
from longcop._base.progress import open_progress_bar
from longcop._base.seeds import Seed, draw_core_seed
from longcop._base.threads import resolve_thread_count
from longcop._base.validation import compute_tail_probability, validate_integer
from longcop._parallel.scheduler import run_chunks
from longcop._studies.result import StudyResult
from longcop._studies.resumption import resume_from_checkpoint
from longcop._studies.store import ReplicateStore
from longcop._studies.task import Estimator, ReplicateTask, expand_scenarios
from longcop._studies.truth import Truth

MAX_REPLICATES = 100_000_000
NAME_CHECK_REPLICATE_COUNT = 20


def study(
    generate: Callable[..., Any],
    estimators: Mapping[str, Estimator],
    *,
    truth: Mapping[str, Any] | Callable[..., Mapping[str, Any]],
    replicates: int,
    seed: Seed,
    scenarios: Any = None,
    level: float = 0.95,
    executor: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    accept_edit: str | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> StudyResult:
    """Run a simulation study that measures the bias, coverage and power of estimators.

    Parameters
    ----------
    generate : callable
        Called as `generate(rng, **scenario)` to return one data set, of any type.
    estimators : mapping of str to callable
        Functions that are called as `estimator(data, rng)`. Each returns a longcop result, a mapping of estimates, or
        a DataFrame indexed by parameter with the column `estimate` and optionally `se`, `lower` and `upper`.
    truth : mapping or callable
        The true value of each parameter by name, or a function called as `truth(**scenario)` that returns them. A
        value that is a Series is a curve, indexed by the points at which to evaluate it.
    replicates : int
        The number of replicates in each scenario, at least 2.
    seed : int or numpy.random.Generator
        The random seed. A replicate's random streams depend only on `seed`, its index and the estimator's name.
    scenarios : mapping, DataFrame or list of mappings, optional
        A mapping from names to lists of numbers or strings defines a scenario for every combination. A DataFrame or a
        list of mappings defines one per row. By default there is one scenario, without values.
    level : float, default 0.95
        The confidence level of the intervals.
    executor : concurrent.futures.Executor or distributed.Client, optional
        The executor that runs the replicates. By default they run in local processes.
    checkpoint : str or path-like, optional
        An SQLite file that stores finished replicates, so that repeating the call resumes the study.
    accept_edit : str, optional
        The token from the error that rejected `checkpoint` after an edit to `generate` or an estimator. It declares
        that this one edit leaves the stored estimates valid.
    threads : int, optional
        The number of local processes, by default one for each available CPU. With 1, everything runs in this process.
    progress : bool, optional
        Whether to show a progress bar. By default it is shown on a terminal or in a notebook.

    Returns
    -------
    StudyResult
        The estimates and messages of every replicate, and their performance measures.

    Raises
    ------
    ModelError
        If an argument is invalid, or `truth` names a parameter that no estimator reports.
    DataError
        If `checkpoint` cannot be used, or was written with other settings, code or captured values.

    Warns
    -----
    ConvergenceWarning
        If any fit failed. Failed fits are excluded from the performance measures.

    Examples
    --------
    >>> import longcop as lc
    >>> result = lc.study(
    ...     lambda rng, n: rng.normal(2.0, 1.0, n),
    ...     {"mean": lambda data, rng: {"mu": data.mean()}},
    ...     truth={"mu": 2.0},
    ...     scenarios={"n": [25, 100]},
    ...     replicates=200,
    ...     seed=1,
    ...     threads=1,
    ...     progress=False,
    ... )
    >>> result.table()["mcsd"].round(1).tolist()
    [0.2, 0.1]
    """
    if not callable(generate):
        raise ModelError(f"generate must be a function that takes a random generator, not a {type(generate).__name__}.")
    if not (isinstance(estimators, Mapping) and estimators) or not all(
        isinstance(name, str) and callable(estimator) for name, estimator in estimators.items()
    ):
        raise ModelError("estimators must map names to functions, such as {'reml': lambda data, rng: model.fit(data)}.")
    if accept_edit is not None and not isinstance(accept_edit, str):
        raise ModelError(f"accept_edit must be the token from a checkpoint's error message, not {accept_edit!r:.60}.")
    compute_tail_probability(level)
    scenario_list, worker_count = expand_scenarios(scenarios), resolve_thread_count(threads)
    truths = (
        [Truth.from_mapping(truth(**scenario)) for scenario in scenario_list]
        if callable(truth)
        else [Truth.from_mapping(truth)] * len(scenario_list)
    )
    task = ReplicateTask(generate, dict(estimators), scenario_list, truths, draw_core_seed(seed), float(level))
    store = ReplicateStore(task, validate_integer("replicates", replicates, 2, MAX_REPLICATES))

    with (
        nullcontext()
        if checkpoint is None
        else resume_from_checkpoint(checkpoint, task, store, accept_edit) as active_checkpoint,
        open_progress_bar(progress, "Study", "replicates") as report_progress,
        closing(run_chunks(task, store.list_missing_chunks(), executor, worker_count)) as outputs,
    ):
        report_progress(store.finished_count, store.is_done.size)
        for chunk, output in outputs:
            store.add_chunk(chunk, output)
            if chunk.start < NAME_CHECK_REPLICATE_COUNT:
                _check_parameter_names(task, store, chunk.group)
            if active_checkpoint:
                active_checkpoint.add_chunk(chunk, output)
            report_progress(store.finished_count, store.is_done.size)
    result = StudyResult(task, store)
    if result.n_failed:
        warnings.warn(result._list_notes()[0], ConvergenceWarning, stacklevel=2)
    return result


def _check_parameter_names(task: ReplicateTask, store: ReplicateStore, scenario: int) -> None:
    """Raise a ModelError if no estimator reports some parameter of `truth` in the first replicates of `scenario`.

    A misspelt name then stops the study early. The check is skipped until those replicates have finished, and if an
    estimator failed in all of them.
    """
    rows = slice(NAME_CHECK_REPLICATE_COUNT)
    if not store.is_done[scenario, rows].all() or (store.codes[scenario, rows] < 0).all(axis=0).any():
        return
    unreported_indices = np.flatnonzero(np.isnan(store.values[scenario][rows, :, :, 0]).all(axis=(0, 1)))
    if len(unreported_indices):
        name = list(task.truths[scenario].values)[unreported_indices[0]]
        raise ModelError(f"truth has {name!r}, which no estimator reports. Use a name from a result's table().")
