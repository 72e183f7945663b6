"""Behaviour common to all bootstraps: seeds, threads, progress and interruption."""

import signal
import threading
import warnings

import numpy as np
import pytest
from scipy import stats
from support.designs import simulate_panel

import longcop as lc


@pytest.fixture(scope="module")
def fit():
    return lc.MixedModel("y ~ x + (1 | id)", time="t", serial="ar1").fit(simulate_panel(np.random.default_rng(1)))


@pytest.mark.parametrize("method", ["subject", "parametric"])
def test_replicate_depends_only_on_seed_and_index(fit, method):
    expected = fit.bootstrap(40, method, seed=7, threads=1).replicates
    assert fit.bootstrap(90, method, seed=np.random.default_rng(7), threads=3).replicates[:40].equals(expected)
    assert not fit.bootstrap(40, method, seed=8).replicates.equals(expected)


def test_parametric_intervals_are_percentiles(fit):
    result = fit.bootstrap(201, "parametric", seed=1)
    assert list(result.conf_int(0.9).loc["x"]) == pytest.approx(np.sort(result.replicates.x)[[10, 190]])
    assert result.table().estimate.equals(fit.params)


def test_subject_intervals_of_a_mean_approach_the_t_interval():
    frame = simulate_panel(np.random.default_rng(2), 15)
    result = lc.MixedModel("y ~ (1 | id)").fit(frame).bootstrap(20_000, seed=1)
    lower, upper = stats.ttest_1samp(frame.groupby("id").y.mean(), 0).confidence_interval()
    assert np.ptp(result.conf_int().loc["Intercept"]) == pytest.approx(upper - lower, rel=0.04)


@pytest.mark.slow
@pytest.mark.parametrize("subject_count", [6, 10, 20])
def test_subject_intervals_cover_in_small_samples(subject_count):
    model, truth = lc.MixedModel("y ~ t + x + g + (1 | id)"), np.array([2, 0.2, 1, 0])
    is_covered = []
    for seed in range(2000):
        frame = simulate_panel(np.random.default_rng(seed), subject_count)
        with warnings.catch_warnings(action="ignore"):
            lower, upper = model.fit(frame).bootstrap(seed=seed).conf_int().to_numpy().T
        is_covered.append((lower < truth) & (truth < upper))
    print(subject_count, coverage := np.mean(is_covered, axis=0))
    assert (coverage > 0.93).all()


@pytest.mark.parametrize("threads", [1, 2])
def test_progress_is_displayed_and_sigint_interrupts_bootstrap(fit, threads, capsys):
    threading.Timer(0.6, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        fit.bootstrap(10_000_000, threads=threads, progress=True)  # Takes many minutes unless interrupted.
    stderr = capsys.readouterr().err
    assert any(f" {digit}" in stderr for digit in "123456789")
    assert "/10000000" in stderr
    assert fit.bootstrap(10, seed=1).n_failed == 0
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("arguments", "pattern"),
    [
        ({"n": 1}, "replicates"),
        ({"n": 10.5}, "replicates"),
        ({"n": 10**9}, "replicates"),
        ({"method": "wild"}, "parametric"),
        ({"threads": 0}, "threads"),
        ({"seed": "a"}, "seed"),
    ],
)
def test_invalid_arguments_raise_model_error(fit, arguments, pattern):
    with pytest.raises(lc.ModelError, match=pattern):
        fit.bootstrap(**arguments)
