"""Fits compared with nlme, a dense reference implementation and closed forms."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support.dense_reference import DenseReference
from support.designs import simulate_panel

import longcop as lc

NLME = json.loads((Path(__file__).parents[1] / "reference" / "nlme_fits.json").read_text())
NLME_MODELS = {
    "slope": ("+ (1 + years | id)", {}),
    "slope_ml": ("+ (1 + years | id)", {}),
    "independent_slope_ar1": ("+ (1 + years || id)", {"time": "visit", "serial": "ar1"}),
    "intercept_exponential": ("+ (1 | id)", {"time": "years", "serial": "exponential"}),
    "intercept_exponential_nugget": (
        "+ (1 | id)",
        {"time": "years", "serial": "exponential", "nugget": True},
    ),
    "cs": ("", {"serial": lc.serial.CompoundSymmetry()}),
    "toeplitz": ("", {"time": "visit", "serial": "toeplitz"}),
}
MODELS = [
    {},
    {"random": "1"},
    {"random": "1 + t + x"},
    {"random": "0 + t", "serial": "cs"},
    {"random": "1 + t", "correlated": False, "serial": "ar1"},
    {"random": "1 + t + x", "serial": "exponential", "nugget": True},
    {"serial": "ar1", "nugget": True},
    {"random": "0 + x", "serial": "toeplitz"},
    {"random": "1", "serial": "ar1", "nugget": True, "variance_by": True},
    {"serial": "cs", "variance_by": True},
    {"serial": "matern32"},
    {"random": "1", "serial": "matern32", "nugget": True},
    {"random": "1 + t + x", "serial": "matern32", "nugget": True, "variance_by": True},
    {"random": "1", "serial": "brownian"},
    {"random": "1", "serial": "iou", "nugget": True},
    {"random": "1 + t + x", "serial": "iou", "nugget": True, "variance_by": True},
    {"random": "1", "serial": "convolution", "nugget": True, "variance_by": True},
    {"serial": "convolution", "nugget": True, "kernel": ("iou", (0.5, 1.5, 3), 2)},
    {"random": "0 + x", "serial": "convolution", "nugget": True, "kernel": ("biweight", tuple(range(-9, 41)), None)},
]


@pytest.mark.parametrize("name", NLME_MODELS)
def test_fit_matches_nlme(pbc, name):
    random_terms, options = NLME_MODELS[name]
    model = lc.MixedModel(f"log(ast) ~ years + age + sex {random_terms}", subject="id", **options)
    fit = model.fit(pbc.query("visit <= 4") if name == "toeplitz" else pbc, "ml" if name.endswith("_ml") else "reml")
    expected = NLME[name]
    assert fit.llf == pytest.approx(expected["llf"], abs=1e-5)
    assert_allclose(fit.params, expected["params"], rtol=1e-3, atol=1e-5)
    assert_allclose(fit.bse, expected["bse"], rtol=1e-3)
    assert fit.variance.filter(regex="residual|nugget").sum() == pytest.approx(expected["residual"], rel=2e-3)


@pytest.mark.parametrize("options", MODELS, ids=str)
@pytest.mark.parametrize("reml", [True, False])
@pytest.mark.parametrize(
    "design",
    [
        {"subject_count": 12, "keep_probability": 0.7},
        {"subject_count": 150, "keep_probability": 0.9},
        {"subject_count": 40, "times": range(27), "keep_probability": 0.98},
    ],
    ids=str,
)
def test_fit_matches_dense_gls_at_reported_variances(options, reml, design):
    """The three designs exercise the Kalman filter, pooled cross-products and large dense matrices."""
    reference = DenseReference(simulate_panel(np.random.default_rng(3), **design), "x + t * g", reml=reml, **options)
    fit = lc.MixedModel(**reference.specification).fit(reference.frame, "reml" if reml else "ml")
    covariances = reference.build_reported_covariances(fit.variance)
    llf, params, covariance = reference.fit_gls(covariances)
    assert fit.llf == pytest.approx(llf, abs=1e-6)
    assert_allclose(fit.params, params, rtol=1e-6, atol=1e-9)
    assert_allclose(fit.cov_params(), covariance, rtol=1e-6, atol=1e-10)
    n = reference.row_mask[2].sum()
    assert_allclose(fit.subject_covariance(reference.frame.id.unique()[2]), covariances[2, :n, :n], atol=1e-9)


def test_balanced_one_way_fit_matches_anova_solution():
    frame = simulate_panel(np.random.default_rng(1), subject_count=9, slope_sd=0)
    y = frame.y.to_numpy().reshape(9, 5)
    within_mean_square, between_mean_square = y.var(axis=1, ddof=1).mean(), 5 * y.mean(axis=1).var(ddof=1)
    fit = lc.MixedModel("y ~ 1 + (1 | id)").fit(frame)
    assert list(fit.variance) == pytest.approx(
        [(between_mean_square - within_mean_square) / 5, within_mean_square], rel=1e-4
    )
    t_test = stats.ttest_1samp(y.mean(axis=1), 0)
    assert (fit.dof.item(), fit.pvalues.item()) == pytest.approx((8, t_test.pvalue), rel=1e-3)
    assert list(fit.conf_int(0.9).iloc[0]) == pytest.approx(list(t_test.confidence_interval(0.9)), rel=1e-4)
    assert (fit.aic, fit.bic) == pytest.approx((6 - 2 * fit.llf, 3 * np.log(45) - 2 * fit.llf))


@pytest.mark.parametrize("options", MODELS[2:6], ids=str)
def test_fit_is_invariant_to_units_labels_and_row_order(options):
    frame = simulate_panel(np.random.default_rng(5), keep_probability=0.85)
    model = lc.MixedModel(**DenseReference(frame, "x + t", **options).specification)
    transformed_frame = frame.assign(y=frame.y * 1e7 + 1e9, t=frame.t * 365, id="p" + (frame.id * 7 % 30).astype(str))
    reference_fit, transformed_fit = (
        model.fit(frame, "ml"),
        model.fit(transformed_frame.sample(frac=1, random_state=1), "ml"),
    )
    assert transformed_fit.llf + len(frame) * np.log(1e7) == pytest.approx(reference_fit.llf, abs=1e-6)
    assert_allclose(transformed_fit.tvalues[1:], reference_fit.tvalues[1:], rtol=1e-3)


def test_zero_variance_fit_is_converged_and_singular():
    frame = simulate_panel(np.random.default_rng(2), intercept_sd=0, slope_sd=0, rho=-0.8)
    fit = lc.MixedModel("y ~ x + (1 | id)").fit(frame)
    assert (fit.converged, fit.singular, fit.variance["var(Intercept)"], fit.n_params) == (True, True, 0, 4)
    assert_allclose(fit.params, np.polyfit(frame.x, frame.y, 1)[::-1])
    assert "boundary, in var(Intercept)" in " ".join(str(fit.summary()).split())


@pytest.mark.parametrize(("intercept_sd", "fixed_parameter"), [(2, "rho"), (0, "var(Intercept)")])
def test_intercept_with_compound_symmetry_matches_compound_symmetry_fit(intercept_sd, fixed_parameter):
    frame = simulate_panel(np.random.default_rng(4), intercept_sd=intercept_sd, slope_sd=0, rho=-0.6)
    combined_fit = lc.MixedModel("y ~ x + t + (1 | id)", serial="cs").fit(frame)
    cs_fit = lc.MixedModel("y ~ x + t", subject="id", serial="cs").fit(frame)
    assert (combined_fit.llf, combined_fit.n_params) == (pytest.approx(cs_fit.llf, abs=1e-7), 5)
    assert (combined_fit.variance[fixed_parameter], combined_fit.singular) == (0, False)
    assert_allclose(combined_fit.subject_covariance(0), cs_fit.subject_covariance(0), rtol=1e-3, atol=1e-4)
    assert "identifies only 2 of the 3" in str(combined_fit.summary())


@pytest.mark.parametrize(
    ("formula", "serial", "times", "expected_count"),
    [
        ("y ~ 1 + (1 + t | id)", None, (0, 1), 3),
        ("y ~ 1 + (1 | id)", "toeplitz", (0, 1, 2, 3), 4),
        ("y ~ 1", "toeplitz", (0, 1, 5), 4),
        ("y ~ 1 + (1 | id)", "ar1", (0, 1), 2),
        ("y ~ 1 + (1 + t | id)", "unstructured", (0, 1, 2), 6),
    ],
)
def test_only_identified_parameters_are_counted(formula, serial, times, expected_count):
    frame = simulate_panel(np.random.default_rng(6), times=times)
    fit = lc.MixedModel(formula, subject="id", time="t", serial=serial).fit(frame)
    assert fit.n_params - len(fit.params) == expected_count


@pytest.mark.parametrize("method", ["reml", "ml"])
@pytest.mark.parametrize(("terms", "subject_count"), [("g + t", 2), ("C(id)", 9), ("t", 1)])
def test_variance_confounded_with_fixed_effects_raises_data_error(terms, subject_count, method):
    with pytest.raises(lc.DataError, match=r"no replication.*var\(Intercept\)"):
        lc.MixedModel(f"y ~ {terms} + (1 | id)").fit(simulate_panel(np.random.default_rng(1), subject_count), method)


def test_ar1_with_even_lags_returns_positive_rho():
    frame = simulate_panel(np.random.default_rng(7))
    model = lc.MixedModel("y ~ x", subject="id", time="t", serial="ar1")
    assert model.fit(frame.assign(t=frame.t * 6)).variance["rho"] ** 6 == pytest.approx(
        model.fit(frame).variance["rho"], rel=1e-4
    )


def test_long_series_fit_is_dense_local_maximum():
    """The series are long enough that the smoother processes several segments."""
    frame = simulate_panel(
        np.random.default_rng(8), subject_count=3, times=range(640), jitter=0.9, slope_sd=0.01, keep_probability=0.9
    )
    reference = DenseReference(frame, "x + t", random="0 + t", serial="exponential", nugget=True, variance_by=True)
    fit = lc.MixedModel(**reference.specification).fit(frame)
    for name in fit.variance.index:
        for factor in (0.98, 1.02):
            perturbed = fit.variance.mask(fit.variance.index == name, fit.variance * factor)
            assert reference.fit_gls(reference.build_reported_covariances(perturbed))[0] < fit.llf + 1e-6


@pytest.mark.parametrize("serial", ["ar1", "exponential"])
def test_near_unit_correlation_matches_random_walk_llf(serial):
    t = np.arange(200_000)
    frame = pd.DataFrame({"id": 1, "t": t, "y": 0.2 * t + np.random.default_rng(1).normal(size=len(t))})
    fit = lc.MixedModel("y ~ 1", subject="id", time="t", serial=serial).fit(frame)
    random_walk_llf = stats.norm.logpdf(np.diff(frame.y), scale=np.sqrt(np.mean(np.diff(frame.y) ** 2))).sum()
    assert fit.llf == pytest.approx(random_walk_llf, abs=1)  # The limit, under REML, is a random walk.


def test_large_fit_is_independent_of_thread_count():
    frame = simulate_panel(np.random.default_rng(8), subject_count=15_000, jitter=0.9)
    model = lc.MixedModel("y ~ x + t + (1 + t | id)", time="t", serial="exponential", nugget=True)
    single_threaded, multithreaded = (model.fit(frame, threads=threads) for threads in (1, 2))
    assert single_threaded.table().equals(multithreaded.table())
    truth = {
        "var(Intercept)": 1,
        "var(t)": 0.09,
        "var(residual)": 1,
        "var(nugget)": 0.09,
        "range": 1 / np.log(2),
    }
    assert single_threaded.variance[list(truth)].to_dict() == pytest.approx(truth, rel=0.12)


def test_result_is_immutable_independent_of_input_and_picklable():
    frame = simulate_panel(np.random.default_rng(9))
    fit = lc.MixedModel("y ~ x + C(g, contr.sum) + bs(t, df=3) + (1 | id)").fit(frame)
    expected = fit.bootstrap(5, seed=1).replicates
    frame.loc[:, "y"] = 0.0
    params = fit.params
    params[:] = 0
    unpickled = pickle.loads(pickle.dumps(fit))
    assert unpickled.bootstrap(5, seed=1).replicates.equals(expected)
    assert unpickled.params.abs().min() > 0
    with pytest.raises(AttributeError):
        fit.llf = 0
