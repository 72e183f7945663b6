"""Posterior summaries and diagnostics, compared with ArviZ and on chains with known defects."""

from dataclasses import replace

import arviz
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal
from support.designs import simulate_panel

import longcop as lc
from longcop._native import core

FRAME = simulate_panel(np.random.default_rng(1), 40).sample(frac=1, random_state=1)


@pytest.fixture(scope="module")
def posterior():
    return lc.MixedModel("y ~ I(x / 2) + (1 | id)", time="t", serial="ar1").sample(FRAME, seed=1)


def replace_draws(posterior, draws):
    run = posterior._run | {
        "values": draws[None],
        "diagnostics": core.compute_diagnostics(draws.reshape(-1, 1), len(draws)),
    }
    return replace(posterior, _names=("a",), _run=run)


def simulate_ar1_chains(seed, rho, shape=(4, 1000)):
    return signal.lfilter([1], [1, -rho], np.random.default_rng(seed).normal(size=shape))


CHAINS = {
    "independent": simulate_ar1_chains(1, 0),
    "slow": simulate_ar1_chains(2, 0.99),
    "antithetic": simulate_ar1_chains(3, -0.8),
    "skewed": np.exp(simulate_ar1_chains(4, 0.7)),
    "repeats": np.repeat(simulate_ar1_chains(5, 0.2, (3, 200)), 3, axis=1),
    "one shifted": simulate_ar1_chains(6, 0.5) + np.array([[0], [0], [0], [1]]),
    "one wider": simulate_ar1_chains(7, 0.5) * np.array([[1], [1], [1], [3]]),
    "short": simulate_ar1_chains(8, 0.3, (2, 10)),
    "odd": simulate_ar1_chains(9, 0.6, (4, 1001)),
}


@pytest.mark.parametrize("name", CHAINS)
def test_table_matches_arviz(posterior, name):
    draws = CHAINS[name]
    row = replace_draws(posterior, draws).table(0.9).loc["a"]
    data = arviz.dict_to_dataset({"a": draws})
    expected = {
        "mean": draws.mean(),
        "sd": draws.std(ddof=1),
        "mcse": arviz.mcse(data)["a"],
        "ess_bulk": arviz.ess(data)["a"],
        "r_hat": arviz.rhat(data)["a"],
    }
    assert_allclose(row[list(expected)], np.array(list(expected.values()), float), rtol=1e-9)
    # With an odd length, ArviZ finds the tails' quantiles before it drops the middle draw.
    expected_tail_ess = arviz.ess(data, method="tail", prob=(0.05, 0.95))["a"]
    assert row.ess_tail == pytest.approx(float(expected_tail_ess), rel=0.02 if name == "odd" else 1e-9)
    assert_allclose(row[["hdi_lower", "hdi_upper"]], arviz.hdi(data, 0.9)["a"])


def test_interval_ratio_compares_pooled_and_per_chain_widths(posterior):
    disjoint_chains = np.linspace(0, 1, 1001) + np.array([[0], [1]])
    assert replace_draws(posterior, disjoint_chains).interval_ratio().item() == pytest.approx(2, rel=1e-3)
    assert_allclose(posterior.interval_ratio(), 1, atol=0.03)


@pytest.mark.parametrize("n_chains", [1, 4, 64])
@pytest.mark.parametrize("constant_draws", [slice(None), slice(400, 600)], ids=["all draws", "subset of draws"])
@pytest.mark.parametrize("all_chains", [False, True])
def test_constant_chain_fails_convergence_check(posterior, n_chains, constant_draws, all_chains):
    draws = simulate_ar1_chains(1, 0, (n_chains, 1000))
    assert replace_draws(posterior, draws).converged
    draws[: n_chains if all_chains else 1, constant_draws] = 0.67
    result = replace_draws(posterior, draws)
    assert not result.converged
    assert "repeats a single value of a" in result.summary().notes[0]
    assert not result.table().isna().any(axis=None)


def test_to_arviz_supports_loo_by_subject(posterior):
    data = posterior.to_arviz()
    assert_allclose(data.posterior["rho"], posterior.draws["rho"])
    assert_allclose(data.observed_data["y"].sel(row=FRAME.index.to_numpy()), FRAME.y)
    loo = arviz.loo(data, pointwise=True)
    assert loo.pareto_k.shape == (40,)
    # With flat priors and a large sample, leave-one-subject-out elpd is approximately -AIC / 2.
    elpd = loo.elpd if hasattr(loo, "elpd") else loo.elpd_loo
    assert elpd == pytest.approx(-posterior.model.fit(FRAME, "ml").aic / 2, abs=1.5)


@pytest.mark.filterwarnings("ignore::longcop.ConvergenceWarning")
def test_to_arviz_includes_divergences(tmp_path):
    # Without warm-up the step size is untuned, so many trajectories diverge.
    posterior = lc.MedianModel("exp(y) ~ x", subject="id", time="t").sample(FRAME, 2, 60, 0, seed=1)
    posterior.save(tmp_path / "posterior.longcop")
    diverging = lc.load(tmp_path / "posterior.longcop").to_arviz().sample_stats.diverging
    assert dict(diverging.sizes) == {"chain": 2, "draw": 60}
    assert 0 < diverging.sum() == posterior.n_divergent


@pytest.mark.parametrize(
    ("random_terms", "variance_by", "intercept_sd"),
    [("", None, 1), ("", "g", 1), ("+ (0 + t | id)", None, 1), ("+ (1 | id)", None, 1), ("", None, 0)],
)
def test_compound_symmetry_paths_match_the_blup(random_terms, variance_by, intercept_sd):
    frame = simulate_panel(
        np.random.default_rng(2),
        400,
        intercept_sd=intercept_sd,
        slope_sd=0.3 * intercept_sd,
        rho=-0.6 * (not intercept_sd),
    )
    model = lc.MixedModel(f"y ~ x + t {random_terms}", subject="id", serial="cs", variance_by=variance_by)
    expected = model.fit(frame).predict(frame[:10])
    paths = model.sample(frame, seed=1).draw_paths(frame[:10], seed=1).reshape(-1, 10)
    assert_allclose(paths.mean(axis=0), expected["mean"], atol=0.05)
    assert_allclose(paths.std(axis=0), expected.se, atol=0.04)
