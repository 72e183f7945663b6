"""Least absolute deviations, against a linear program, and the trend against SciPy's splines."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import interpolate, optimize

import longcop as lc


def make_model(formula="y ~ x + z", **options):
    return lc.MedianModel(formula, subject="id", time="t", **options)


def solve_l1_linear_program(x, y):
    """Return the minimum L1 objective. HiGHS solves the dual problem, which is faster."""
    return -optimize.linprog(-y, A_eq=x.T, b_eq=np.zeros(x.shape[1]), bounds=(-0.5, 0.5)).fun


FRAME_TRANSFORMS = {
    "plain": lambda frame: frame,
    "whole numbers": lambda frame: frame.round({"y": 0, "x": 0, "z": 0}),
    "mostly tied": lambda frame: frame.assign(y=frame.y.clip(lower=4)),
    "rare level": lambda frame: frame.assign(z=(frame.index == 7) * 1.0),
    "leverage": lambda frame: frame.assign(x=frame.x**5),
    "outlier": lambda frame: frame.assign(y=frame.y.mask(frame.index == 3, 1e6)),
}


@pytest.mark.parametrize("subject_count", [4, 60, 2500])
@pytest.mark.parametrize("transform_name", FRAME_TRANSFORMS)
def test_objective_matches_linear_program(subject_count, transform_name):
    frame = FRAME_TRANSFORMS[transform_name](lc.datasets.simulate_skewed(subject_count, seed=1))
    fit = make_model("y ~ x + z + t", trend=None).fit(frame)
    x = np.column_stack([np.ones(len(frame)), frame.x, frame.z, frame.t])
    assert fit.converged
    assert fit.objective == pytest.approx(solve_l1_linear_program(x, frame.y.to_numpy()), rel=1e-9)
    assert fit.objective == pytest.approx(np.abs(frame.y - x @ fit.params).sum() / 2)
    assert (fit.bse > 0).all()


@pytest.mark.parametrize("degree", [1, 2, 3, 5])
def test_trend_matches_b_spline_with_linear_extrapolation(degree):
    frame = lc.datasets.simulate_skewed(seed=2)
    fit = make_model(trend=lc.Spline(degree, 3)).fit(frame)
    assert_allclose(fit.spline.knots, frame.t.quantile([0.25, 0.5, 0.75]))
    knots = np.pad([frame.t.min(), *fit.spline.knots, frame.t.max()], degree, "edge")
    basis = interpolate.BSpline.design_matrix(frame.t, knots, degree).toarray()
    assert fit.objective == pytest.approx(
        solve_l1_linear_program(np.column_stack([basis, frame.x, frame.z]), frame.y.to_numpy())
    )
    spline = interpolate.BSpline(knots, np.linalg.lstsq(basis, fit.trend(frame.t).estimate, rcond=None)[0], degree)
    boundary_knots = knots[[0, -1]]
    assert_allclose(
        fit.trend(boundary_knots + np.array([-2, 3])).estimate,
        spline(boundary_knots) + spline(boundary_knots, 1) * [-2, 3],
    )
    assert_allclose(fit.predict(frame)["median"], frame.y - fit.residuals())


def test_bic_selects_knots_only_for_nonpolynomial_trend():
    frame = lc.datasets.simulate_skewed(400, seed=3)
    assert make_model().fit(frame).spline == lc.Spline(3, [])
    sinusoidal_frame = frame.assign(y=frame.y + 2 * np.sin(3 * frame.t))
    selected_fit = make_model().fit(sinusoidal_frame)
    assert selected_fit.bic == min(
        make_model(trend=lc.Spline(3, knot_count)).fit(sinusoidal_frame).bic for knot_count in range(14)
    )
    times = np.linspace(0.2, 4.8, 30)
    assert_allclose(selected_fit.trend(times).estimate, (times - 2) ** 2 + 2 * np.sin(3 * times), atol=0.5)


@pytest.mark.parametrize("distinct_time_count", [1, 2, 3, 5, 7])
def test_few_distinct_times_reduce_spline_dimension(distinct_time_count):
    frame = lc.datasets.simulate_skewed(seed=4)
    frame["t"] = (frame.t**3 * distinct_time_count / 125.01) // 1
    fit = make_model(trend=lc.Spline(3, 5)).fit(frame)
    assert fit.objective == pytest.approx(
        make_model("y ~ x + z + C(t)" if distinct_time_count > 1 else "y ~ x + z", trend=None).fit(frame).objective
    )


def test_trend_absorbs_aliased_terms():
    frame = lc.datasets.simulate_skewed(seed=5).assign(arm=lambda frame: frame.id % 2 == 0)
    fit = make_model("y ~ x + arm * t").fit(frame)
    assert list(fit.params.index) == ["x", "arm", "arm:t"]
    assert "includes Intercept, t" in str(fit.summary())


def test_fit_is_invariant_to_units_dates_and_row_order():
    frame = lc.datasets.simulate_skewed(seed=6)
    reference_fit, start = make_model().fit(frame), pd.Timestamp("2021-03-01")
    transformed_frame = frame.assign(y=frame.y * 1e6 + 1e9, t=start + pd.to_timedelta(100 * frame.t, "D")).sample(
        frac=1, random_state=1
    )
    transformed_fit = pickle.loads(pickle.dumps(make_model().fit(transformed_frame)))
    assert_allclose(transformed_fit.table().t, reference_fit.table().t, rtol=1e-5)
    assert_allclose(
        transformed_fit.trend([start + pd.Timedelta(days=200)]).se, 1e6 * reference_fit.trend(2).se, rtol=1e-5
    )


def test_standard_errors_are_invariant_to_duplicated_visits():
    frame = lc.datasets.simulate_skewed(2000, seed=7)
    original_se, duplicated_se = (
        make_model(trend=lc.Spline(2, 0)).fit(pd.concat([frame] * copy_count)).bse for copy_count in (1, 4)
    )
    assert_allclose(duplicated_se, original_se, rtol=0.05)


def test_single_subject_level_has_bounded_type_1_error():
    def is_significant(seed):
        frame = lc.datasets.simulate_skewed(60, "gumbel", seed=seed)
        frame["y"] += 2 * np.random.default_rng(seed).normal(size=61)[frame.id]
        return make_model("y ~ x + z + I(id == 7)", trend=lc.Spline(2, 0)).fit(frame).pvalues.iloc[-1] < 0.05

    assert np.mean([is_significant(seed) for seed in range(200)]) < 0.15


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ({"formula": "y ~ x + (1 | id)"}, "no random effects"),
        ({"trend": 3}, "trend must be"),
        ({"errors": "normal"}, "errors must be one of"),
        ({"correlation": "iou"}, "correlation must be one of"),
        ({"correlation": {"a": "cs"}}, "needs the column of its levels"),
        ({"scale": "y ~ x"}, "right side of a formula"),
        ({"nugget": "yes"}, "True or False"),
        ({"resolution": -1}, "must be positive"),
        ({"exact": True, "outliers": True}, "no outlying subjects"),
    ],
)
def test_invalid_specification_raises_model_error(options, pattern):
    with pytest.raises(lc.ModelError, match=pattern):
        make_model(**options)


def test_knots_outside_time_range_raise_data_error():
    with pytest.raises(lc.DataError, match="must lie inside the times"):
        make_model(trend=lc.Spline(3, [1, 9])).fit(lc.datasets.simulate_skewed(seed=1))
