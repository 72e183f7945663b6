"""Predictions, random effects and residuals, compared with the dense conditional normal distribution."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from support.dense_reference import DenseReference
from support.designs import simulate_panel

import longcop as lc

MODELS = [
    {"random": "1 + t"},
    {"random": "0 + x", "serial": "cs", "variance_by": True},
    {"serial": "ar1"},
    {"random": "1 + t + x", "serial": "exponential", "nugget": True, "variance_by": True},
    {"random": "0 + x", "serial": "toeplitz"},
    {"random": "0 + x", "serial": "unstructured", "variance_by": True},
    {"random": "1", "serial": "brownian", "nugget": True},
    {"random": "0 + x", "serial": "matern32", "nugget": True, "variance_by": True},
    {"random": "1 + x", "serial": "iou", "nugget": True, "variance_by": True},
    {"random": "1", "serial": "convolution", "nugget": True, "variance_by": True},
]
FRAME = simulate_panel(np.random.default_rng(1), 60, times=(0, 1, 2, 3, 4, 5), keep_probability=0.8)


def fit_with_reference(options, frame=FRAME):
    reference = DenseReference(frame, "x + t * g", **options)
    return reference, lc.MixedModel(**reference.specification).fit(frame)


def get_subject_blocks(reference, fit):
    """Return each subject's row indices and covariance matrix."""
    matrices = reference.build_reported_covariances(fit.variance)
    return [
        (rows[mask], v[np.ix_(mask, mask)])
        for rows, mask, v in zip(reference.rows, reference.row_mask, matrices, strict=True)
    ]


@pytest.mark.parametrize("options", MODELS, ids=str)
def test_prediction_matches_conditional_mean_and_se(options):
    held_out = (FRAME.id < 12) & (FRAME.t % 5 == FRAME.id % 3) | (FRAME.id == 12)
    reference, fit = DenseReference(FRAME, "x + t * g", **options), fit_with_reference(options, FRAME[~held_out])[1]
    new_rows = FRAME[held_out].sample(frac=1, random_state=1)
    predicted = fit.predict(new_rows.drop(columns="y"), interval="prediction")
    assert predicted.index.equals(new_rows.index)
    beta, covariance = fit.params.to_numpy(), fit.cov_params().to_numpy()
    for rows, v in get_subject_blocks(reference, fit)[:13]:
        is_held_out = held_out.to_numpy()[rows]
        weights = np.linalg.solve(v[np.ix_(~is_held_out, ~is_held_out)], v[np.ix_(~is_held_out, is_held_out)]).T
        adjusted_design = reference.x[rows[is_held_out]] - weights @ reference.x[rows[~is_held_out]]
        variance = (
            v[np.ix_(is_held_out, is_held_out)]
            - weights @ v[np.ix_(~is_held_out, is_held_out)]
            + adjusted_design @ covariance @ adjusted_design.T
        )
        assert_allclose(
            predicted.loc[rows[is_held_out], "mean"],
            adjusted_design @ beta + weights @ reference.y[rows[~is_held_out]],
            rtol=1e-7,
        )
        assert_allclose(predicted.loc[rows[is_held_out], "se"] ** 2, np.diag(variance), rtol=1e-7)


@pytest.mark.parametrize("options", MODELS, ids=str)
def test_random_effects_and_residuals_match_dense_reference(options):
    reference, fit = fit_with_reference(options, FRAME.sample(frac=1, random_state=2))
    marginal_residuals = reference.y - reference.x @ fit.params.to_numpy()
    g, kinds = (
        reference.build_reported_effect_covariance(fit.variance),
        ("marginal", "conditional", "standardised", "innovation"),
    )
    residuals = {kind: fit.residuals(kind).sort_index().to_numpy() for kind in kinds}
    for subject, (rows, v) in enumerate(get_subject_blocks(reference, fit)):
        z = reference.z[rows]
        weights = g @ np.linalg.solve(v, z).T
        error_covariance = (
            g
            - weights @ z @ g
            + weights @ reference.x[rows] @ fit.cov_params().to_numpy() @ (weights @ reference.x[rows]).T
        )
        assert_allclose(fit.random_effects.loc[subject], weights @ marginal_residuals[rows], atol=1e-8)
        assert_allclose(fit.random_effects_se.loc[subject] ** 2, np.diag(error_covariance), atol=1e-8)
        conditional = marginal_residuals[rows] - z @ weights @ marginal_residuals[rows]
        standardised = conditional / np.sqrt(np.diag(v - z @ g @ z.T))
        expected = [
            marginal_residuals[rows],
            conditional,
            standardised,
            np.linalg.solve(np.linalg.cholesky(v), marginal_residuals[rows]),
        ]
        assert_allclose([residuals[kind][rows] for kind in kinds], expected, atol=1e-7)
    assert_allclose((fit.fittedvalues + fit.residuals()).sort_index(), FRAME.y)
    assert fit.fittedvalues.index.equals(FRAME.sample(frac=1, random_state=2).index)


@pytest.mark.parametrize("serial", ["exponential", "toeplitz"])
def test_tied_rows_are_conditioned_only_on_earlier_times(serial):
    frame = FRAME.assign(t=FRAME.t.replace({2: 3, 4: 3}))
    reference, fit = fit_with_reference({"random": "0 + x", "serial": serial, "nugget": True}, frame[::-1])
    marginal_residuals, innovations = (
        reference.y - reference.x @ fit.params.to_numpy(),
        fit.residuals("innovation")[reference.frame.index].to_numpy(),
    )
    for rows, v in get_subject_blocks(reference, fit)[:10]:
        for i, row in enumerate(rows):
            is_earlier = reference.t[rows] < reference.t[row]
            weights = np.linalg.solve(v[np.ix_(is_earlier, is_earlier)], v[is_earlier, i])
            expected = (marginal_residuals[row] - weights @ marginal_residuals[rows[is_earlier]]) / np.sqrt(
                v[i, i] - weights @ v[is_earlier, i]
            )
            assert innovations[row] == pytest.approx(expected, abs=1e-7)


def test_prediction_variance_exceeds_confidence_variance_by_nugget():
    _, fit = fit_with_reference({"random": "1", "serial": "exponential", "nugget": True})
    new_rows = pd.DataFrame({"id": 3, "g": "b", "x": 0.5, "t": [-2, 2.5, 3, 40]})
    variance_difference = fit.predict(new_rows, interval="prediction").se ** 2 - fit.predict(new_rows).se ** 2
    assert_allclose(variance_difference, fit.variance["var(nugget)"])


def test_observed_visit_is_predicted_exactly_without_nugget():
    predicted = fit_with_reference({"random": "1", "serial": "ar1"})[1].predict(FRAME, interval="prediction")
    assert_allclose(predicted[["mean", "lower", "upper"]].T, [FRAME.y] * 3, atol=1e-9)


def test_population_prediction_matches_contrast():
    _, fit = fit_with_reference({"random": "1 + t"})
    row = fit.predict(pl.DataFrame({"g": ["b"], "x": [2], "t": [3]}), population=True, level=0.9)
    contrasts = fit.test([1, 2, 3, 1, 3], level=0.9).contrasts
    assert_allclose(row, contrasts[["estimate", "se", "lower", "upper"]], rtol=1e-6)
    assert_allclose(fit.predict(pd.DataFrame({"id": [999], "g": "b", "x": 2, "t": 3}), level=0.9), row)


def test_single_row_prediction_matches_batch_prediction():
    frame = FRAME.assign(g=pd.Categorical(FRAME.g.map({"a": "2", "b": "1"})), id="s" + FRAME.id.astype(str))
    fit = lc.MixedModel(
        "y ~ bs(t, df=4) + poly(x, 2) + g + (1 + center(t) | id)", time="t", serial="ar1", nugget=True
    ).fit(frame)
    batch = pd.concat([frame.assign(t=frame.t + shift) for shift in (-1, 0.5, 2, 7)], ignore_index=True).astype(
        {"g": str}
    )
    assert len(batch) > 1000
    batch_predictions = fit.predict(batch, interval="prediction")
    for row in (0, 400, 700, len(batch) - 1):
        assert_allclose(
            fit.predict(batch[row : row + 1], interval="prediction"), batch_predictions[row : row + 1], rtol=1e-6
        )
    assert fit.predict(batch[:0]).shape == (0, 4)


def test_ar1_prediction_at_fractional_lags_matches_exponential():
    frame = FRAME.assign(t=FRAME.t * 3)
    new_rows = pd.DataFrame({"id": 5, "g": "b", "x": 0.0, "t": [1, 2.5, 16, 17]})
    ar1, exponential = (
        fit_with_reference({"serial": serial}, frame)[1].predict(new_rows) for serial in ("ar1", "exponential")
    )
    assert_allclose(ar1, exponential, rtol=1e-4)


@pytest.mark.parametrize(
    ("options", "column_overrides", "pattern"),
    [
        ({}, {"g": "c"}, "'c', which is not among"),
        ({}, {"x": np.nan}, "Row 0 of the new data: 'x' is missing"),
        ({}, {"x": "high"}, "'x' must be numeric"),
        ({}, {"id": "3"}, "same type"),
        ({}, {"id": "003"}, "same type"),
        ({}, {"x": 1e200}, "finite"),
        ({}, {"id": None}, "'id' is missing"),
        ({}, {"t": pd.Timestamp(0)}, "no dates"),
        ({"serial": "unstructured"}, {"t": 2.5}, "only at the times"),
        ({"serial": "toeplitz"}, {"t": 2.5}, "multiples of 1"),
    ],
)
def test_invalid_new_data_raise_data_error(options, column_overrides, pattern):
    with pytest.raises(lc.DataError, match=pattern):
        fit_with_reference(options)[1].predict(pd.DataFrame([{"id": 3, "g": "b", "x": 0.0, "t": 1} | column_overrides]))


def test_missing_subject_column_error_suggests_population():
    with pytest.raises(lc.DataError, match="population=True"):
        fit_with_reference({})[1].predict(FRAME.drop(columns="id"))


@pytest.mark.parametrize(
    ("to_datetime_column", "unit"),
    [
        (lambda days: pd.Timestamp("2021-03-20") + pd.to_timedelta(days, "D"), "days since 2021-03-20"),
        (lambda days: (pd.Timestamp("2021-03-20") + pd.to_timedelta(days, "D")).dt.date, "days since 2021-03-20"),
        (
            lambda days: (pd.Timestamp("2021-03-20") + pd.to_timedelta(days, "D")).dt.tz_localize("Europe/Oslo"),
            "days since 2021-03-20",
        ),
        (lambda days: pd.Timestamp("2021-03-20 09:30") + pd.to_timedelta(days, "D"), "days since 2021-03-20 09:30"),
        (lambda days: pd.to_timedelta(days, "D"), "in days"),
    ],
)
@pytest.mark.parametrize("make_frame", [pd.DataFrame, lambda frame: pl.DataFrame(frame.to_dict("list"))])
def test_date_times_match_days_since_first_date(to_datetime_column, unit, make_frame):
    frame = FRAME.assign(t=FRAME.t * 7)
    reference, numeric_fit = fit_with_reference({"random": "1 + t", "serial": "ar1"}, frame)
    date_fit = lc.MixedModel(**reference.specification).fit(make_frame(frame.assign(t=to_datetime_column(frame.t))))
    assert_allclose(date_fit.table(), numeric_fit.table())
    assert unit in str(date_fit.summary())
    new_rows = frame[-2:].assign(t=[40, 63])
    assert_allclose(
        date_fit.predict(make_frame(new_rows.assign(t=to_datetime_column(new_rows.t)))), numeric_fit.predict(new_rows)
    )


@pytest.mark.slow
@pytest.mark.parametrize("options", MODELS, ids=str)
def test_prediction_intervals_have_nominal_coverage(options):
    frame = simulate_panel(np.random.default_rng(2), 40, times=range(4))
    true_fit, held_out = fit_with_reference(options, frame)[1], (frame.t == 3) & (frame.id < 6) | (frame.id == 6)
    coverages = []
    for seed in range(1000):
        simulated = true_fit.simulate(seed)
        interval = true_fit.model.fit(simulated[~held_out]).predict(simulated[held_out], interval="prediction")
        coverages.append(simulated.y[held_out].between(interval.lower, interval.upper).mean())
    print(options, f"coverage {np.mean(coverages):.3f}")
    assert np.mean(coverages) == pytest.approx(0.95, abs=0.025)
