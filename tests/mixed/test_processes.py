"""The IOU, Brownian and convolution processes: covariances, limiting cases and input validation."""

import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import processes
from support.dense_reference import DenseReference
from support.designs import simulate_panel, simulate_two_outcomes

import longcop as lc
from longcop.serial import IOU, Brownian, Convolution

TIMES = np.array([2.5, 0, 1e-6, 0.1, 1, 1.000001, 40])
FRAME = simulate_panel(np.random.default_rng(1), 40, jitter=0.8)


def make_model(serial, formula="y ~ x + t + (1 | id)", **options):
    return lc.MixedModel(formula, subject="id", time="t", serial=serial, **options)


@pytest.mark.parametrize("alpha", [1e-15, 1e-8, 1e-3, 0.0499, 0.0501, 1, 30, 1e6, 1e15])
def test_iou_covariance_matches_mpmath_at_extreme_alpha(alpha):
    def compute_exact_covariance(s, t):
        a, s, t = map(mpmath.mpf, (alpha, s, t))
        return float(
            (2 * a * min(s, t) + mpmath.exp(-a * s) + mpmath.exp(-a * t) - 1 - mpmath.exp(-a * abs(s - t))) / a**3
        )

    with mpmath.workdps(120):
        expected = [[compute_exact_covariance(s, t) for s in TIMES] for t in TIMES]
    assert_allclose(IOU(alpha=alpha).covariance(TIMES, sigma2=2), expected, rtol=1e-12, atol=1e-70)


@pytest.mark.parametrize("alpha", [1e-12, 1e-4, 0.06, 3, 1e9])
def test_kalman_llf_matches_dense_llf_at_extreme_alpha(alpha):
    reference = DenseReference(FRAME, "x + t", "1", serial="iou", nugget=True)
    fit = make_model(IOU(alpha=alpha)).fit(FRAME)
    covariances = reference.build_reported_covariances(pd.concat([fit.variance, pd.Series({"alpha": alpha})]))
    assert fit.llf == pytest.approx(reference.fit_gls(covariances)[0], abs=1e-6)


def test_fit_is_invariant_to_shift_of_origin_and_times():
    assert_allclose(Brownian(origin=-2).covariance(TIMES, 3), 3 * (np.minimum.outer(TIMES, TIMES) + 2))
    reference_fit = make_model("iou", "y ~ x + (1 | id)").fit(FRAME)
    shifted_fit = make_model(IOU(origin=2000), "y ~ x + (1 | id)").fit(FRAME.assign(t=FRAME.t + 2000))
    start = pd.Timestamp("2020-02-01")
    date_fit = make_model(IOU(origin=start), "y ~ x + (1 | id)").fit(
        FRAME.assign(t=start + pd.to_timedelta(FRAME.t, "D"))
    )
    assert [shifted_fit.llf, date_fit.llf] == pytest.approx([reference_fit.llf] * 2, abs=1e-6)


@pytest.mark.parametrize("kernel", processes.MIN_RELATIVE_WIDTH)
def test_convolution_covariance_matches_sum_over_knots(kernel):
    knots = [0.05, 0.1, 0.7, 2]
    actual = Convolution(kernel, knots[::-1], width=1.3).covariance(TIMES, sigma2=0.4)
    assert_allclose(
        actual, 0.4 * processes.compute_convolution_covariance(TIMES, kernel, knots, 1.3), rtol=1e-12, atol=1e-30
    )


@pytest.mark.parametrize("kernel", processes.KERNELS)
def test_convolution_converges_to_covariogram(kernel):
    lags = np.linspace(0, 5, 21)
    errors = []
    for knot_count in (100, 10_000):
        structure = Convolution(kernel, np.linspace(-30, 20, knot_count), width=2)
        covariance = structure.covariance(lags)
        correlation = covariance[0] / np.sqrt(covariance[0, 0] * np.diag(covariance))
        errors.append(np.abs(correlation - structure.covariogram(-lags)).max())
    assert errors[1] < min(3e-3, errors[0] / 20 + 1e-12)


def test_iou_kernel_converges_to_iou_covariance():
    times = np.linspace(0.1, 1, 10)
    expected = IOU(alpha=3).covariance(times)
    errors = [
        np.abs(Convolution("iou", knot_count, 1 / 3).covariance(times) / expected - 1).max()
        for knot_count in (10, 100, 1000)
    ]
    assert errors[2] < errors[1] / 50 < errors[0] / 2500
    assert errors[2] < 1e-5


def test_default_knots_match_published_positions():
    assert_allclose(Convolution().knot_positions([0.1, 0.4, 1]), np.linspace(-0.1, 1.2, 5))


@pytest.mark.parametrize("process", ["iou", "convolution"])
def test_fit_recovers_simulated_marker_parameters(process):
    frame = lc.datasets.simulate_marker(4000, process, irregular=True, seed=1)
    serial = Convolution(knots=np.linspace(-0.1, 1.2, 5)) if process == "convolution" else process
    table = make_model(serial, "y ~ t + arm + (1 | id)").fit(frame).table()
    truth = {"Intercept": 4, "t": -1, "arm": 0.5, "var(Intercept)": 0.5, "var(nugget)": 0.1}
    truth = pd.Series(truth | ({"sigma2": 12, "alpha": 3} if process == "iou" else {"sigma2": 0.25, "width": 1}))
    assert ((table.estimate - truth).abs() / table.se)[truth.index].max() < 3.5


def test_iou_reaches_and_reports_brownian_limit(pbc):
    iou, brownian = (
        lc.MixedModel("albumin ~ years + (1 | id)", time="years", serial=s).fit(pbc) for s in ("iou", "brownian")
    )
    assert (iou.converged, iou.singular, iou.variance["alpha"]) == (True, True, np.inf)
    assert (iou.llf, iou.variance["diffusion"]) == pytest.approx((brownian.llf, brownian.variance["sigma2"]), rel=1e-4)
    assert "Brownian motion" in " ".join(iou.summary().notes)
    lower, upper = iou.table().loc["alpha", ["lower", "upper"]]
    lower_bound_fit = lc.MixedModel("albumin ~ years + (1 | id)", time="years", serial=IOU(alpha=lower)).fit(pbc)
    assert (2 * (iou.llf - lower_bound_fit.llf), upper) == (pytest.approx(3.841, abs=0.01), np.inf)
    bootstrap = iou.bootstrap(40, variance=True, seed=1)
    assert not bootstrap.table().isna().any(axis=None)
    assert (bootstrap.se["alpha"], bootstrap.conf_int().upper["alpha"]) == (np.inf, np.inf)


def simulate_random_walk(seed, step_sd, jitter):
    rng = np.random.default_rng(seed)
    t = np.arange(1.0, 7) + rng.uniform(0, jitter, (40, 6))
    y = rng.normal(size=(40, 1)) + step_sd * rng.normal(size=t.shape).cumsum(axis=1) + rng.normal(size=t.shape)
    return pd.DataFrame({"id": np.arange(40).repeat(6), "t": t.ravel(), "y": y.ravel()})


def test_iou_reaches_brownian_limit_on_flat_likelihood():
    # At regular times, the nugget and the intercept compensate exactly for a large but finite alpha.
    is_at_limit = []
    for seed in range(60):
        frame = simulate_random_walk(seed, 1, 0)
        iou, brownian = (lc.MixedModel("y ~ t + (1 | id)", time="t", serial=s).fit(frame) for s in ("iou", "brownian"))
        if iou.llf < brownian.llf + 1e-7:
            is_at_limit.append(iou.variance["alpha"] == np.inf)
    assert len(is_at_limit) > 10
    assert all(is_at_limit)


@pytest.mark.parametrize(("serial", "name"), [("iou", "alpha"), ("matern32", "range")])
def test_unbounded_interval_implies_large_standard_error(serial, name):
    model = lc.MixedModel("y ~ t + (1 + t || id)", time="t", serial=serial)
    rows = pd.DataFrame([model.fit(simulate_random_walk(seed, 0.2, seed % 2)).table().loc[name] for seed in range(60)])
    unbounded_rows = rows[(rows.lower == 0) | (rows.upper == np.inf)]
    assert len(unbounded_rows) > 10
    assert not (unbounded_rows.se < 0.1 * unbounded_rows.estimate).any()


def test_iou_reaches_and_reports_random_slope_limit():
    frame = simulate_panel(np.random.default_rng(3), 60, slope_sd=1, rho=-0.3)
    iou, slope_fit = make_model("iou").fit(frame), lc.MixedModel("y ~ x + t + (1 + t || id)").fit(frame)
    assert (iou.converged, iou.singular, iou.variance["alpha"], iou.variance["sigma2"]) == (True, True, 0, 0)
    assert (iou.llf, iou.variance["var(velocity)"]) == pytest.approx(
        (slope_fit.llf, slope_fit.variance["var(t)"]), rel=1e-4
    )
    assert "random slope" in " ".join(iou.summary().notes)


def test_visit_at_origin_fits_without_nugget_given_random_intercept():
    frame = simulate_panel(np.random.default_rng(3))
    reference = DenseReference(frame, "x + t", "1", serial="iou")
    fit = lc.MixedModel(**reference.specification).fit(frame)
    assert fit.llf == pytest.approx(reference.fit_gls(reference.build_reported_covariances(fit.variance))[0], abs=1e-6)
    assert (fit.residuals("standardised")[frame.t == 0] == 0).all()


def test_long_series_llf_matches_dense_reference():
    frame = simulate_panel(np.random.default_rng(4), 3, np.arange(600) / 50, jitter=0.02, rho=0.98, slope_sd=0)
    for options in ({"serial": "iou"}, {"serial": "convolution", "kernel": ("gaussian", tuple(range(13)), None)}):
        reference = DenseReference(frame, "x", nugget=True, **options)
        fit = lc.MixedModel(**reference.specification).fit(frame)
        covariances = reference.build_reported_covariances(fit.variance)
        assert (fit.converged, fit.llf) == (True, pytest.approx(reference.fit_gls(covariances)[0], abs=1e-5))


@pytest.mark.parametrize("serial", ["iou", "brownian", "convolution"])
def test_process_margin_supports_copula_fit_and_bootstraps(serial):
    frame = simulate_two_outcomes(np.random.default_rng(5), 150)
    joint_fit = lc.CopulaModel(make_model(serial), make_model(serial, "z ~ t + (1 | id)")).fit(frame)
    first_scores, second_scores = (
        margin.residuals("marginal") / np.sqrt(np.tile(np.diag(margin.subject_covariance(0)), 150))
        for margin in joint_fit.margins
    )
    assert joint_fit.copula_llf == pytest.approx(joint_fit.copula.logpdf_scores(first_scores, second_scores).sum())
    for method in ("subject", "parametric"):
        replicates = joint_fit.margins[0].bootstrap(200, method, seed=1)
        assert_allclose(replicates.se, joint_fit.margins[0].bse, rtol=0.25)
        assert joint_fit.bootstrap(20, method, seed=1).converged


@pytest.mark.parametrize(
    ("serial", "options", "column_overrides", "pattern"),
    [
        (IOU(origin=0.5), {}, {}, r"subject .* comes before the process's origin, 0\.5"),
        ("brownian", {}, {"t": FRAME.t - 1}, "comes before the process's origin, 0"),
        (Convolution("iou", origin=1), {}, {}, "comes before the process's origin, 1"),
        (Convolution(knots=[100, 200]), {}, {}, "cover none of the times"),
        (Convolution("biweight", [-3, 9], 2), {}, {}, "cover none of the times"),
        (Convolution("exponential", [6, 7], 50), {}, {}, "cover none of the times"),
        (Convolution(knots=2), {"nugget": False}, {}, "more than the knots and random effects"),
        ("brownian", {"nugget": False, "formula": "y ~ x"}, {"t": FRAME.t // 1}, "no variance at its origin"),
        ("iou", {}, {"t": pd.Timestamp("2020-01-01") + pd.to_timedelta(FRAME.t, "D")}, "same kind as its origin"),
        (IOU(origin=pd.Timestamp("2020-01-01")), {}, {}, "Give the origin as a number"),
    ],
)
def test_incompatible_data_raise_data_error(serial, options, column_overrides, pattern):
    with pytest.raises(lc.DataError, match=pattern):
        make_model(serial, **options).fit(FRAME.assign(**column_overrides))


def test_prediction_before_origin_raises_data_error():
    with pytest.raises(lc.DataError, match=r"Row 1 of the new data.*before the process's origin"):
        make_model("iou").fit(FRAME).predict(pd.DataFrame({"id": 1, "x": 0, "t": [1, -1]}))


@pytest.mark.parametrize(
    ("call", "pattern"),
    [
        (lambda: IOU(alpha=0), "alpha must be positive"),
        (lambda: Brownian(origin="start"), "origin must be"),
        (lambda: Convolution("triangle"), "Unknown kernel"),
        (lambda: Convolution(knots=2.5), "number of knots"),
        (lambda: Convolution(knots=[1, np.nan]), "finite positions"),
        (lambda: Convolution(knots=[1, 1]), "same position"),
        (lambda: Convolution(width=-1), "width must be positive"),
        (lambda: Convolution(origin=0), "Only the IOU kernel"),
        (lambda: Convolution().covariance([1, 2]), "needs a value for width"),
        (lambda: Convolution("iou").covariogram(1), "not stationary"),
    ],
)
def test_invalid_settings_raise_model_error(call, pattern):
    with pytest.raises(lc.ModelError, match=pattern):
        call()
