"""Results are unchanged under concurrent threads, after a fork and after SIGINT."""

import multiprocessing
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.designs import simulate_panel

import longcop as lc

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore:.*fork")

LARGE_FRAME = simulate_panel(np.random.default_rng(1), 3500, jitter=1)
LARGE_FRAME["z"] = LARGE_FRAME.y + np.random.default_rng(2).normal(size=len(LARGE_FRAME))
SMALL_FRAME = LARGE_FRAME[LARGE_FRAME.id < 40]
Y_MODEL, Z_MODEL = (lc.MixedModel(f"{name} ~ x + bs(t, df=3) + (1 | id)", time="t", serial="iou") for name in "yz")
JOINT_MODEL, MEDIAN_MODEL = (
    lc.CopulaModel(Y_MODEL, Z_MODEL, copula="gumbel", dependence="g"),
    lc.MedianModel("y ~ x", subject="id", time="t"),
)
FIT, THREAD_OPTIONS = Y_MODEL.fit(SMALL_FRAME), {"seed": 1, "threads": 2}
SAMPLER_OPTIONS = {"chains": 2, "draws": 30, "warmup": 40, **THREAD_OPTIONS}
# Few evaluations on the large data, since each is over a hundred times slower under the thread sanitizer.
FAST_MODELS = [lc.MixedModel(f"{name} ~ x + t + (1 | id)", time="t", serial="brownian") for name in "yz"]
EXACT_MODEL = lc.MedianModel("y ~ x", subject="id", time="t", exact=True)


def compute_mixed_outputs():
    fit = FAST_MODELS[0].fit(LARGE_FRAME, threads=2)
    outputs = fit.dof, fit.predict(LARGE_FRAME), fit.random_effects, fit.robust().anova(), fit.residuals("innovation")
    return np.concatenate(outputs, axis=None)


JOBS = {
    "mixed": compute_mixed_outputs,
    "one shared fit": lambda: np.append(FIT.table(), FIT.predict(SMALL_FRAME)),
    "joint": lambda: (
        lc.CopulaModel(*FAST_MODELS, copula="gumbel", dependence="g").fit(LARGE_FRAME, threads=2).dependence()
    ),
    "bootstrap": lambda: JOINT_MODEL.fit(SMALL_FRAME).bootstrap(12, "parametric", **THREAD_OPTIONS).replicates,
    "posterior": lambda: Y_MODEL.sample(SMALL_FRAME, **SAMPLER_OPTIONS).predict(SMALL_FRAME),
    "median": lambda: MEDIAN_MODEL.sample(SMALL_FRAME, **SAMPLER_OPTIONS).predict(SMALL_FRAME[:20]),
    "exact": lambda: EXACT_MODEL.sample(SMALL_FRAME, **SAMPLER_OPTIONS).table(),
    "copula": lambda: lc.copulas.StudentT(0.4, 3.21).cdf(*lc.copulas.Joe(2).rvs(70_000, 1, threads=2).T, threads=2),
}
LONG_RUNNING_JOBS = {
    "bootstrap": lambda: JOINT_MODEL.fit(SMALL_FRAME).bootstrap(2_000_000, **THREAD_OPTIONS),
    "posterior": lambda: Y_MODEL.sample(LARGE_FRAME, draws=1_000_000, **THREAD_OPTIONS),
    "median": lambda: MEDIAN_MODEL.sample(LARGE_FRAME, draws=1_000_000, **THREAD_OPTIONS),
}


def run_job(name):
    return np.asarray(JOBS[name](), float)


def assert_matches_serial_run(names, results):
    expected = {name: run_job(name) for name in set(names)}
    for name, result in zip(names, results, strict=True):
        assert_array_equal(result, expected[name], name)


def test_concurrent_results_match_serial_results():
    # This test runs first, so that threads also race to initialise lazily built tables and caches.
    names = [name for name in JOBS for _ in range(2)]
    with ThreadPoolExecutor(6) as pool:
        assert_matches_serial_run(names, list(pool.map(run_job, names)))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_results_after_fork_match_serial_results():
    run_job("joint")
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
        assert_matches_serial_run(list(JOBS), list(pool.map(run_job, JOBS, timeout=600)))


@pytest.mark.parametrize("name", LONG_RUNNING_JOBS)
def test_results_are_unchanged_after_sigint(name):
    initial_result = run_job(name)
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        LONG_RUNNING_JOBS[name]()
    assert_matches_serial_run([name], [initial_result])


SMALL_STACK_SCRIPT = """
import threading
import numpy as np
import pandas as pd
import longcop as lc

rng = np.random.default_rng(1)
frame = pd.DataFrame({"id": np.arange(1500) // 5, "site": rng.integers(125, size=1500), "y": rng.normal(size=1500)})
fit = lc.MixedModel("y ~ C(site) + id + (1 | id)").fit(frame)
fit.bootstrap(2, seed=1, threads=1)  # Imports need more stack than the core does.
threading.stack_size(128 * 1024)
(thread := threading.Thread(target=lambda: print(fit.bootstrap(4, seed=1, threads=1).n_failed))).start()
thread.join()
"""


def test_wide_bootstrap_runs_on_a_128_kb_stack():
    process = subprocess.run([sys.executable, "-c", SMALL_STACK_SCRIPT], capture_output=True, text=True)
    assert (process.returncode, process.stdout.strip()) == (0, "0")
