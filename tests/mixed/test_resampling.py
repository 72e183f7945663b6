"""Simulation and both bootstraps for one outcome."""

from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support.designs import simulate_panel

import longcop as lc


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"serial": "cs"},
        {"serial": "ar1"},
        {"serial": "toeplitz"},
        {"serial": "exponential", "nugget": True},
    ],
    ids=str,
)
def test_simulation_matches_fitted_mean_and_covariance(options):
    frame = simulate_panel(np.random.default_rng(1), subject_count=20_000, times=(0, 1, 3, 4))
    fit = lc.MixedModel("y ~ t + (0 + t | id)", time="t", **options).fit(frame)
    y = fit.simulate(seed=2).y.to_numpy().reshape(-1, 4)
    assert_allclose(y.mean(axis=0), fit.params @ np.array([[1] * 4, [0, 1, 3, 4]]), atol=0.05)
    assert_allclose(np.cov(y.T), fit.subject_covariance(0), atol=0.13)


@pytest.mark.parametrize("response", ["log(y)", "log10(y + 1) * 3", "y / (10 * -100)", "10 - y", "sqrt(y)", "scale(y)"])
def test_simulation_inverts_response_transform(response):
    frame = simulate_panel(np.random.default_rng(2)).eval("y = exp(y)").sample(frac=1, random_state=1)
    frame.loc[3, "x"] = np.nan
    fit = lc.MixedModel(f"{response} ~ x + (1 | id)").fit(frame)
    simulated = fit.simulate(seed=4)
    assert simulated[["id", "x"]].equals(frame[["id", "x"]].dropna())
    assert ("y" in simulated) == (response not in ("sqrt(y)", "scale(y)"))
    refit = fit.model.fit(simulated)
    assert_allclose(refit.params, fit.bootstrap(2, "parametric", seed=4).replicates.iloc[0], rtol=1e-4)


@pytest.mark.parametrize("serial", ["ar1", "exponential", "toeplitz", "cs"])
def test_warm_started_replicate_matches_cold_fit(serial):
    model = lc.MixedModel("y ~ x + t + (1 + t | id)", time="t", serial=serial)
    fit = model.fit(
        simulate_panel(
            np.random.default_rng(3), subject_count=120, intercept_sd=0.2, slope_sd=0.05, keep_probability=0.9
        )
    )
    for seed in range(15):
        cold_fit = model.fit(fit.simulate(seed=seed))
        replicate = fit.bootstrap(2, "parametric", seed=seed).replicates.iloc[0]
        assert_allclose(replicate / cold_fit.bse, cold_fit.tvalues, rtol=0, atol=1e-3)


def test_subject_replicate_matches_fit_to_a_resample():
    frame = simulate_panel(np.random.default_rng(4), subject_count=4, times=range(9), keep_probability=0.9)
    model = lc.MixedModel("y ~ x + (1 | id)", time="t", serial="ar1")
    draws = combinations_with_replacement(range(4), 4)
    possible_estimates = np.array(
        [
            model.fit(
                pd.concat(frame[frame.id == source_id].assign(id=new_id) for new_id, source_id in enumerate(draw))
            ).params
            for draw in draws
        ]
    )
    replicates = model.fit(frame).bootstrap(300, seed=1).replicates.to_numpy()
    distances = np.abs(replicates[:, None] - possible_estimates).max(axis=2)
    assert distances.min(axis=1).max() < 1e-4
    assert len(set(distances.argmin(axis=1))) > 25


@pytest.mark.parametrize(
    ("rare_level", "inestimable_names"), [("z", ["arm[T.z]"]), ("A", ["Intercept", "arm[T.a]", "arm[T.b]"])]
)
def test_unsampled_level_sets_only_dependent_coefficients_to_nan(rare_level, inestimable_names):
    frame = simulate_panel(np.random.default_rng(5))
    frame["arm"] = frame.g.where(frame.id > 0, rare_level)
    with pytest.warns(UserWarning, match="rare level"):
        result = lc.MixedModel("y ~ arm + x + (1 | id)").fit(frame).bootstrap(1000, seed=1)
    nan_fraction = result.replicates.isna().mean()
    assert (list(nan_fraction[nan_fraction > 0].index), result.n_failed) == (inestimable_names, 0)
    assert nan_fraction.max() == pytest.approx((29 / 30) ** 30, abs=0.05)
    assert np.isfinite(result.table()).all(axis=None)
    assert f"could not estimate {inestimable_names[0]}" in str(result.summary())


def test_parametric_bootstrap_se_matches_model_se():
    fit = lc.MixedModel("y ~ x + t * g + (1 + t | id)").fit(simulate_panel(np.random.default_rng(6), subject_count=100))
    assert_allclose(fit.bootstrap(3000, "parametric", seed=1).se, fit.bse, rtol=0.05)


def test_failed_replicates_are_counted_and_warn():
    frame = simulate_panel(np.random.default_rng(7), subject_count=3)
    frame.loc[frame.id > 0, "y"] = frame.id * 1.0
    with pytest.warns(lc.ConvergenceWarning, match="could not be fitted"):
        result = lc.MixedModel("y ~ 1 + (1 | id)").fit(frame).bootstrap(500, seed=1)
    assert result.n_failed == result.replicates.isna().sum().item() == pytest.approx(500 * 8 / 27, rel=0.25)
    assert not result.converged
