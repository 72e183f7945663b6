"""Sampler options and convergence checks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from longcop._base.core_types import CoreRun
from longcop._base.progress import open_progress_bar
from longcop._base.seeds import Seed, draw_core_seed
from longcop._base.threads import resolve_thread_count
from longcop._base.validation import validate_integer

MAX_R_HAT = 1.02
MIN_ESS = 400
MAX_CHAINS = 64
MAX_ITERATIONS = 10_000_000
MIN_DRAWS = 10
MAX_WARMUP = 100_000


@dataclass(frozen=True)
class SamplerOptions:
    """The core's sampler options. The core calls `report` with the numbers of finished and planned iterations."""

    chains: int
    draws: int | None
    warmup: int | None
    seed: int
    threads: int
    report: Callable[[int, int], object]


@contextmanager
def open_sampler_options(
    chains: int, draws: int | None, warmup: int | None, seed: Seed, threads: int | None, progress: bool | None
) -> Iterator[SamplerOptions]:
    """Validate the arguments of `sample` and yield the options, with a progress bar open until the context exits."""
    chains = validate_integer("chains", chains, 1, MAX_CHAINS)
    draws = None if draws is None else validate_integer("draws", draws, MIN_DRAWS, MAX_ITERATIONS)
    warmup = None if warmup is None else validate_integer("warmup", warmup, 0, MAX_WARMUP)
    with open_progress_bar(progress, "Sampling", "draws") as report:
        yield SamplerOptions(chains, draws, warmup, draw_core_seed(seed), resolve_thread_count(threads), report)


def find_unconverged_indices(run: CoreRun) -> list[int]:
    """Return the indices of the parameters that fail the R-hat or bulk ESS check, R-hat failures first.

    Within each group, the indices are in ascending order of bulk ESS.
    """
    *_, bulk_ess, _, r_hat = run["diagnostics"].T
    severity_order = np.lexsort([bulk_ess, r_hat < MAX_R_HAT])
    return [int(i) for i in severity_order if not (r_hat[i] < MAX_R_HAT and bulk_ess[i] > MIN_ESS)]


def format_convergence_failure(names: Sequence[str], run: CoreRun) -> str:
    worst_index = find_unconverged_indices(run)[0]
    *_, bulk_ess, _, r_hat = run["diagnostics"][worst_index]
    if np.isinf(r_hat):
        return f"one chain repeats a single value of {names[worst_index]}"
    return f"{names[worst_index]} has an R-hat of {r_hat:.3f} and a bulk ESS of {bulk_ess:,.0f}"
