"""Simulation-based calibration: parameters drawn from the priors must have uniform ranks in their posteriors."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
from scipy import stats

MAX_RANK = 99


def run_in_parallel(run_replicate, replicate_count):
    """Return a frame with one row per seed. Threads suffice because the samplers release the GIL."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return pd.DataFrame(pool.map(run_replicate, range(replicate_count)))


def compute_ranks(truth, draws):
    """Return the rank of each true value among `MAX_RANK` draws, thinned to be nearly independent."""
    return {
        name: (values.ravel()[:: values.size // MAX_RANK][:MAX_RANK] < truth[name]).sum()
        for name, values in draws.items()
    }


def assert_uniform_ranks(simulate_ranks, case, replicate_count):
    ranks, bin_count = (
        run_in_parallel(lambda seed: simulate_ranks(case, seed), replicate_count),
        20 if replicate_count > 1000 else 10,
    )
    p_values = ranks.apply(
        lambda column: stats.chisquare(np.bincount(column * bin_count // (MAX_RANK + 1), minlength=bin_count)).pvalue
    )
    coverage = ranks.apply(lambda column: column.between(5, MAX_RANK - 5).mean())
    print(f"\n{case}\n{pd.DataFrame({'p': p_values, 'coverage of 90%': coverage}).round(3)}")
    assert p_values.min() > 0.01 / len(p_values)
