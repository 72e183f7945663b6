"""Simulation studies: compared with a peer's loop, on two workers, with a million replicates, and on Dask."""

import time
import warnings
from functools import partial

import numpy as np
from harness import (
    BENCH_DIRECTORY,
    Comparison,
    format_time,
    import_optional,
    measure_peak_memory,
    print_comparisons,
    run_r_script,
    time_call,
)
from mixed import SLOPE_FORMULA, fit_with_mixedlm, fit_with_mixedlm_rs, simulate_trial

import longcop as lc

TRUTH = {"Intercept": 1, "t": 0.2, "x": 1, "arm": 0}
DESIGN, MODEL = simulate_trial(1000), lc.MixedModel(SLOPE_FORMULA)
SIMULATION = MODEL.simulation(DESIGN, TRUTH | {"var(Intercept)": 1, "var(t)": 0.04, "var(residual)": 1})
PREPARED = MODEL.prepare(DESIGN)


def run_small_study(replicates, prepared=True, threads=1, **options):
    generate, model = (SIMULATION.response, PREPARED) if prepared else (SIMULATION, MODEL)
    estimators = {"reml": lambda data, rng: model.fit(data)}
    return lc.study(
        generate, estimators, truth=TRUTH, replicates=replicates, seed=1, threads=threads, **options
    ).table()


def time_peer_loop(name, fit):
    """Return the peer's seconds per replicate for estimates and standard errors, without intervals or a table."""
    if not (peer := import_optional(name)):
        return np.inf
    with warnings.catch_warnings(action="ignore"):
        return time_call(lambda: [fit(peer, SIMULATION(seed)) for seed in range(100)])[0] / 100


def run_comparisons():
    peer_seconds = {
        "mixedlm-rs": time_peer_loop("mixedlm_rs", fit_with_mixedlm_rs),
        "mixedlm": time_peer_loop("mixedlm", fit_with_mixedlm),
    }
    peer = min(peer_seconds, key=peer_seconds.get)
    for label, prepared, target_ratio in (("prepared", True, 10), ("from frames", False, 2)):
        longcop_seconds = time_call(partial(run_small_study, 2000, prepared))[0] / 2000
        yield Comparison(
            f"A replicate of {len(DESIGN):,} rows, {label}",
            peer,
            longcop_seconds,
            None if np.isinf(peer_seconds[peer]) else peer_seconds[peer],
            target_ratio,
        )

    frame = lc.datasets.simulate_marker(seed=1)
    jags = run_r_script(
        "rjags", "jags_convolution.R", frame, BENCH_DIRECTORY.parent / "tests/reference/convolution.jags"
    )
    serial = lc.serial.Convolution(knots=np.linspace(-0.1, 1.2, 5), width=1)
    model, truth = (
        lc.MixedModel("y ~ t + arm + (1 | id)", time="t", serial=serial),
        {"Intercept": 4, "t": -1, "arm": 0.5},
    )
    truth |= {"var(Intercept)": 0.5, "var(nugget)": 0.1, "sigma2": 0.25}
    generate, prepared = model.simulation(frame, truth).response, model.prepare(frame)
    estimators = {"posterior": lambda y, rng: prepared.sample(y, 1, 3000, 1000)}
    longcop_seconds = (
        time_call(lambda: lc.study(generate, estimators, truth=truth, replicates=100, seed=1, threads=1).table())[0]
        / 100
    )
    # That script runs four chains of 3,500 iterations.
    yield Comparison(
        "A convolution data set, 4,000 iterations",
        "JAGS",
        longcop_seconds,
        jags and jags["seconds"][0] * 4000 / (4 * 3500),
        300,
    )

    (one_worker_seconds, table), (two_worker_seconds, parallel_table) = (
        time_once(partial(run_small_study, 100_000, threads=threads)) for threads in (1, 2)
    )
    yield Comparison(
        "100,000 replicates, two workers",
        "one",
        two_worker_seconds,
        one_worker_seconds,
        1.8,
        "identical" if table.equals(parallel_table) else "DIFFERENT",
    )


def time_once(function):
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def measure_dask_overhead():
    if not (dask := import_optional("distributed")):
        return "Dask is not installed."
    cluster = dask.LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, dask.Client(cluster) as client:
        pool, payload = client.get_executor(pure=False), bytes(100_000)
        list(pool.map(len, [payload] * 20))
        # The scheduler and the client both run in this process.
        start = time.process_time()
        for _ in range(250):
            [future.result() for future in [pool.submit(len, payload) for _ in range(4)]]
        return (
            f"Dask's scheduler and client spend "
            f"{format_time((time.process_time() - start) / 1000)} on a task of 100 kB."
        )


def main():
    print_comparisons(run_comparisons())
    study_template = (
        "lc.study(lambda rng: rng.normal(), {'it': lambda y, rng: {'mu': y}}, truth={'mu': 0}, seed=1, replicates=%d)"
    )
    peak_mb = measure_peak_memory(f"import longcop as lc; {study_template % 2}", study_template % 1_000_000)
    print(f"\nA million replicates of one parameter add {peak_mb:.0f} MB; their estimates take {32e6 / 2**20:.0f} MB.")
    print(measure_dask_overhead())
