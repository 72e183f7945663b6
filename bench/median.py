"""The median model: both samplers by CPU time for 1,000 effective draws, and the M-estimator by time."""

import time

import numpy as np
from harness import (
    Comparison,
    compute_seconds_per_1000_ess,
    import_optional,
    measure_peak_memory,
    print_comparisons,
    print_table,
    run_r_script,
    time_call,
)

import longcop as lc
from longcop._models.median.design import resolve_error_process
from longcop._models.median.error_model import ErrorModel

SPLINE = lc.Spline(3, 3)


def make_model(**options):
    return lc.MedianModel("y ~ x + z", subject="id", time="t", **options)


def measure_sampler(model, frame, seed_count):
    """Return the median seconds per 1,000 effective draws over `seed_count` default runs, and the last posterior."""
    costs = []
    for seed in range(seed_count):
        start = time.process_time()
        posterior = model.sample(frame, seed=seed, threads=1)
        costs.append(compute_seconds_per_1000_ess(time.process_time() - start, posterior.draws.values()))
    return np.median(costs), posterior


def compare_samplers():
    frame = lc.datasets.simulate_skewed(50, "split-exponential", seed=1)
    columns = {f"c{i}": column for i, column in enumerate(make_model(trend=SPLINE).fit(frame)._data.x.T)}
    jags = run_r_script("rjags", "jags_median.R", frame.assign(**columns), 400)
    peer_seconds = jags and compute_seconds_per_1000_ess(jags["seconds"][0], jags["draws"])
    yield Comparison("Default, 250 rows", "JAGS", measure_sampler(make_model(), frame, 3)[0], peer_seconds, 2000)
    yield Comparison(
        "Exact, 250 rows",
        "JAGS",
        measure_sampler(make_model(exact=True, scale="1", nugget=False), frame, 1)[0],
        peer_seconds,
        200,
    )

    peer = import_optional("numpyro") and import_optional("jax_median")
    for subject_count, seed_count, chains in ((50, 3, 4), (400, 1, 2)):
        frame = lc.datasets.simulate_skewed(subject_count, seed=1)
        longcop_seconds, posterior = measure_sampler(make_model(), frame, seed_count)
        if not peer:
            yield Comparison(f"Default, {len(frame):,} rows", "NumPyro", longcop_seconds, None, 3)
            continue
        seconds, draws = peer.sample_with_nuts(frame, posterior._data.x, chains, 500)
        coefficients = posterior.table().iloc[:2]
        max_standardized_difference = (
            np.abs(coefficients["mean"] - draws[:2].mean(axis=(1, 2))) / coefficients.sd
        ).max()
        yield Comparison(
            f"Default, {len(frame):,} rows",
            "NumPyro",
            longcop_seconds,
            compute_seconds_per_1000_ess(seconds, draws),
            3,
            f"means within {max_standardized_difference:.2f} sd",
        )


def compare_m_estimator():
    for subject_count in (50, 2000, 20_000):
        frame = lc.datasets.simulate_skewed(subject_count, seed=1)
        longcop_seconds, fit = time_call(lambda frame=frame: make_model(trend=SPLINE).fit(frame))
        peer_result = run_r_script("quantreg", "quantreg_fit.R", frame, 3) or {
            "seconds": None,
            "method": "",
            "objective": np.nan,
        }
        agreement = f"objective {fit.objective / peer_result['objective'] - 1:+.0e}"
        yield Comparison(
            f"M-estimator, {len(frame):,} rows",
            f"quantreg {peer_result['method']}",
            longcop_seconds,
            peer_result["seconds"],
            2,
            agreement,
        )


def measure_gradients():
    for subject_count in (50, 400, 4000, 40_000):
        frame = lc.datasets.simulate_skewed(subject_count, seed=1)
        model = make_model(trend=SPLINE)
        design = ErrorModel(model.fit(frame)._data, resolve_error_process("dp", False, None)).design
        repeat_count = 1_000_000 // subject_count
        yield [
            f"{len(frame):,}",
            format(
                time_call(lambda objective=design, n=repeat_count: objective.deviance(None, n))[0]
                / repeat_count
                / len(frame)
                * 1e9,
                ".0f",
            ),
        ]


def main():
    print_comparisons([*compare_samplers(), *compare_m_estimator()])
    print()
    print_table(["Rows", "A gradient, ns a row"], measure_gradients())
    setup = """
import longcop as lc
model, frame = lc.MedianModel("y ~ x + z", subject="id", time="t"), lc.datasets.simulate_skewed(4000, seed=1)
model.fit(frame)"""
    start = time.perf_counter()
    peak_mb = measure_peak_memory(setup, "assert model.sample(frame, seed=1).converged")
    print(f"\nA default run on 20,000 rows converges in {time.perf_counter() - start:.0f} s and adds {peak_mb:.0f} MB.")
