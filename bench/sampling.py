"""The mixed model's sampler, by CPU time for 1,000 effective draws of the slowest parameter, warm-up included."""

import signal
import threading
import time

import numpy as np
from harness import (
    BENCH_DIRECTORY,
    Comparison,
    compute_seconds_per_1000_ess,
    import_optional,
    measure_peak_memory,
    print_comparisons,
    print_table,
    run_r_script,
    time_call,
    time_interleaved,
)

import longcop as lc
from longcop.priors import InverseGamma, LogNormal, Normal

KNOTS = np.linspace(-0.1, 1.2, 5)
PRIORS = {"coefficients": Normal(0, 100), "variances": InverseGamma(0.01, 0.01)}
NAMES = ["Intercept", "t", "arm", "var(Intercept)", "var(nugget)", "sigma2"]


def make_model(serial):
    return lc.MixedModel("y ~ t + arm + (1 | id)", time="t", serial=serial)


def measure_sampler(serial, frame, rate_name):
    """Return the median seconds per 1,000 effective draws over five seeds, and the last run's draws."""
    costs, priors = [], PRIORS | ({rate_name: LogNormal(0.5, 1)} if rate_name else {})
    for seed in range(5):
        start = time.process_time()
        posterior = make_model(serial).sample(frame, priors=priors, seed=seed, threads=1)
        costs.append(compute_seconds_per_1000_ess(time.process_time() - start, posterior.draws.values()))
    return np.median(costs), np.array([posterior.draws[name] for name in NAMES + [rate_name] * bool(rate_name)])


def make_comparison(label, peer, target_ratio, longcop_result, peer_result):
    if peer_result is None:
        return Comparison(label, peer, longcop_result[0], None, target_ratio)
    standardized_differences = np.abs(
        np.median(longcop_result[1], axis=(1, 2)) - np.median(peer_result[1], axis=(1, 2))
    ) / longcop_result[1].std(axis=(1, 2))
    return Comparison(
        label,
        peer,
        longcop_result[0],
        compute_seconds_per_1000_ess(*peer_result),
        target_ratio,
        f"medians within {standardized_differences.max():.2f} sd",
    )


def run_comparisons():
    peers = import_optional("numpyro") and import_optional("jax_peers")
    published_serial = lc.serial.Convolution(knots=KNOTS, width=1)
    frame = lc.datasets.simulate_marker(seed=1)
    jags = run_r_script(
        "rjags", "jags_convolution.R", frame, BENCH_DIRECTORY.parent / "tests/reference/convolution.jags"
    )
    peer_result = jags and (jags["seconds"][0], np.array(jags["draws"])[[0, 1, 2, 3, 5, 4]])
    yield make_comparison(
        "Convolution, 500 subjects, shared times",
        "JAGS",
        2000,
        measure_sampler(published_serial, frame, None),
        peer_result,
    )
    for label, serial, rate_name, subject_count, irregular, target_ratio, chains in (
        ("Convolution, 500 subjects, shared times", published_serial, None, 500, False, 20, 4),
        ("IOU, 500 subjects, irregular", "iou", "alpha", 500, True, 10, 2),
        ("IOU, 40 subjects, irregular", "iou", "alpha", 40, True, 2, 4),
        ("IOU, 20,000 subjects, shared times", "iou", "alpha", 20_000, False, 2, 1),
        (
            "Convolution and its width, 200 subjects, irregular",
            lc.serial.Convolution(knots=KNOTS),
            "width",
            200,
            True,
            2,
            2,
        ),
    ):
        process = "iou" if serial == "iou" else "convolution"
        frame = lc.datasets.simulate_marker(subject_count, process, irregular=irregular, seed=1)
        peer_result = peers and peers.sample_with_nuts(frame, process, bool(rate_name), chains, 1000)
        yield make_comparison(label, "NumPyro", target_ratio, measure_sampler(serial, frame, rate_name), peer_result)


def measure_scaling(subject_count, irregular):
    frame = lc.datasets.simulate_marker(subject_count, "iou", irregular=irregular, seed=1)
    min_draws, max_draws = (2000, 2000 + (2000 if irregular else 50_000))
    short_run_seconds, long_run_seconds = (
        time_call(lambda n=n: make_model("iou").sample(frame, 1, n, 200, seed=1, threads=1))[0]
        for n in (min_draws, max_draws)
    )
    setup = f"""
import longcop as lc
frame = lc.datasets.simulate_marker({subject_count}, "iou", irregular={irregular}, seed=1)
model = lc.MixedModel("y ~ t + arm + (1 | id)", time="t", serial="iou")
model.sample(frame[:100], seed=1)"""
    peak_mb = measure_peak_memory(setup, "model.sample(frame, seed=1)")
    return [
        f"{subject_count:,}, {'irregular' if irregular else 'shared'}",
        f"{(long_run_seconds - short_run_seconds) / (max_draws - min_draws) * 1e6:.1f}",
        f"{peak_mb:.0f}",
    ]


def measure_interrupt_latency():
    frame = lc.datasets.simulate_marker(100_000, "iou", irregular=True, seed=1)
    start = time.perf_counter()
    threading.Timer(3, signal.raise_signal, [signal.SIGINT]).start()
    try:
        make_model("iou").sample(frame)
    except KeyboardInterrupt:
        return time.perf_counter() - start - 3


def main():
    print_comparisons(run_comparisons())
    print()
    sizes = [(500, False), (5000, False), (50_000, False), (500, True), (5000, True)]
    print_table(
        ["IOU: subjects and times", "µs a draw", "Peak MB of a default run"], (measure_scaling(*size) for size in sizes)
    )
    frame = lc.datasets.simulate_marker(500, "iou", irregular=True, seed=1)
    (one_thread_seconds, _), (two_thread_seconds, _) = time_interleaved(
        [lambda n=n: make_model("iou").sample(frame, seed=1, threads=n) for n in (1, 2)], 10, 5
    )
    print(
        f"\nTwo threads: {one_thread_seconds / two_thread_seconds:.2f}x one. "
        f"Ctrl-C on a million rows: {measure_interrupt_latency():.2f} s."
    )
