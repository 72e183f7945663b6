"""Simulation at specified parameters, generated designs and prepared fits."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import longcop as lc

SCHEDULE = lc.Schedule(6000, [1, 2, 3], between={"g": ["a", "b"]}, within={"x": stats.norm()})
DESIGN, SMALL_DESIGN = (
    SCHEDULE(1).sample(frac=1, random_state=1),
    lc.Schedule(40, [1, 2, 3, 4], within={"x": stats.norm()})(1),
)
FIXED_EFFECTS = {"Intercept": 2, "x": -1}
TIMES = np.array([1.0, 2, 3])
LAGS = np.abs(TIMES[:, None] - TIMES)


def make_mixed_model(terms="", y="y", **options):
    return lc.MixedModel(f"{y} ~ x {terms}", subject="id", time="t", **options)


@pytest.mark.parametrize(
    ("model", "parameters", "expected"),
    [
        (
            make_mixed_model("+ (1 + t | id)"),
            {"var(Intercept)": 4, "var(t)": 1, "cov(Intercept, t)": -2, "var(residual)": 1},
            np.outer(2 - TIMES, 2 - TIMES) + np.eye(3),
        ),
        (
            make_mixed_model("+ (1 + t | id)", serial="ar1"),
            {"var(Intercept)": 0, "var(t)": 0, "var(residual)": 2, "rho": -0.6},
            2 * (-0.6) ** LAGS,
        ),
        (
            make_mixed_model(serial="exponential", nugget=True),
            {"var(residual)": 2, "var(nugget)": 1, "range": 3},
            2 * np.exp(-LAGS / 3) + np.eye(3),
        ),
        (
            make_mixed_model(serial="toeplitz"),
            {"var(residual)": 1, "rho[1]": 0.2, "rho[2]": 0.7},
            np.array([1, 0.2, 0.7])[LAGS.astype(int)],
        ),
        (
            make_mixed_model(serial="cs", variance_by="t"),
            {"rho": 0.5} | {f"var(residual)[{t}]": t**2 for t in (1, 2, 3)},
            np.outer(TIMES, TIMES) * 0.5 ** (LAGS > 0),
        ),
        (
            make_mixed_model(serial="iou"),
            {"sigma2": 3, "alpha": 0.7, "var(nugget)": 1},
            lc.serial.IOU(alpha=0.7).covariance(TIMES, 3) + np.eye(3),
        ),
        (
            make_mixed_model(serial="matern32"),
            {"var(residual)": 2, "range": 3**0.5, "var(nugget)": 1},
            2 * (1 + LAGS) * np.exp(-LAGS) + np.eye(3),
        ),
        (
            make_mixed_model(serial="unstructured"),
            {"var[1]": 1, "var[2]": 4, "var[3]": 9, "corr[1, 2]": 0.9, "corr[1, 3]": -0.3, "corr[2, 3]": 0},
            [[1, 1.8, -0.9], [1.8, 4, 0], [-0.9, 0, 9]],
        ),
    ],
)
def test_mixed_simulation_matches_specified_covariance(model, parameters, expected):
    simulation = model.simulation(DESIGN, FIXED_EFFECTS | parameters)
    frame = simulation(2)
    assert frame.drop(columns="y").equals(DESIGN)
    residuals = frame.assign(y=frame.y - 2 + frame.x).pivot(index="id", columns="t", values="y").to_numpy()
    assert_allclose(residuals.T @ residuals / 6000, expected, atol=0.05 * np.max(expected))
    assert simulation.truth.items() >= (FIXED_EFFECTS | parameters).items()
    assert_allclose(pickle.loads(pickle.dumps(simulation)).response(2), frame.y)


def assert_parameters_recovered(fit, truth):
    table = fit.table().rename(columns={"mean": "estimate", "sd": "se"}).loc[list(truth)]
    assert (abs(table.estimate - pd.Series(truth)) <= 4 * table.se).all()


@pytest.mark.parametrize("scores", ["marginal", "innovation"])
@pytest.mark.parametrize(
    ("options", "parameters"),
    [
        ({"copula": "t"}, {"tau": 0.4, "df": 5}),
        ({"copula": "clayton", "rotation": 90, "dependence": "g"}, {"theta [g=a]": 0.5, "theta [g=b]": 2}),
        ({"copula": "frank", "dependence": "x"}, {"dependence: Intercept": 3, "dependence: x": 1}),
    ],
)
def test_joint_fit_recovers_simulation_parameters(options, parameters, scores):
    model = lc.CopulaModel(
        make_mixed_model("+ (1 | id)", "log(y)"),
        lc.VisitModel("z ~ 1", subject="id", time="t"),
        scores=scores,
        **options,
    )
    parameters = parameters | {
        f"log(y): {name}": value for name, value in (FIXED_EFFECTS | {"var(Intercept)": 1, "var(residual)": 1}).items()
    }
    parameters |= {f"z: Intercept [t={t}]": t for t in (1, 2, 3)}
    simulation = model.simulation(SCHEDULE, parameters | {f"z: sigma2 [t={t}]": t for t in (1, 2, 3)})
    fit = model.fit(simulation(1))
    assert_parameters_recovered(fit, parameters)
    assert_allclose(fit.margins[1].variance, TIMES, rtol=0.06)
    assert set(simulation.truth) <= set(fit.table().index)


def test_median_simulation_matches_specified_errors():
    model = lc.MedianModel("y ~ x", subject="id", time="t", by="g", correlation={"a": "cs", "b": "exponential"})
    parameters = {"x": 2, "trend": np.square, "scale[x]": 0.5, "errors[a]": stats.lognorm(1), "rho[a]": 0.6}
    simulation = model.simulation(
        DESIGN, parameters | {"iqr[b]": 3, "quartile ratio[b]": 0.5, "range[b]": 2, "nugget[b]": 0.3}
    )
    frame = simulation(1).eval("e = (y - 2 * x - t ** 2) / exp(0.5 * (x - x.mean()))")
    errors_a, errors_b = (rows.pivot(index="id", columns="t", values="e") for _, rows in frame.groupby("g"))
    assert stats.kstest(errors_a[2] + 1, stats.lognorm(1).cdf).pvalue > 0.001
    assert_allclose(np.quantile(errors_b, [0.25, 0.5, 0.75]), [-2, 0, 1], atol=0.12)
    correlations = [
        2 * np.sin(np.pi / 6 * group_errors.corr("spearman").loc[1, 3]) for group_errors in (errors_a, errors_b)
    ]
    assert_allclose(correlations, [0.6, 0.7 / np.e], atol=0.05)
    assert simulation.truth["quartile ratio[a]"] == pytest.approx(np.exp(stats.norm.ppf(0.75)))


def test_design_that_changes_coefficient_coding_is_rejected():
    def generate_design(rng):
        return pd.DataFrame({"id": range(4), "g": list(rng.choice(["abcc", "bbcc", "aabb"]))})

    parameters, outcomes = {"Intercept": 0, "g[T.b]": 10, "g[T.c]": 20, "var(residual)": 1e-9}, set()
    simulation = lc.MixedModel("y ~ g", subject="id").simulation(generate_design, parameters)
    for seed in range(12):
        try:
            outcomes.add(tuple(simulation(seed).y.round()))
        except lc.DataError as error:
            outcomes.add("reference level of g" in str(error))
    assert outcomes == {(0, 10, 20, 20), (0, 0, 10, 10), True}
    with pytest.raises(lc.ModelError, match=r"center\(x\) differs"):
        lc.MixedModel("y ~ center(x)", subject="id").simulation(
            SCHEDULE, {"Intercept": 0, "center(x)": 1, "var(residual)": 1}
        )


def test_schedule_preserves_categorical_dtype():
    arms = pd.Categorical(["placebo", "drug"], ["placebo", "drug"])
    assert lc.Schedule(4, [0], between={"arm": arms})(1).arm.dtype == arms.dtype


def test_schedule_matches_jitter_missingness_and_dropout_rates():
    frame = lc.Schedule(
        20_000, [0, 1, 3], jitter=0.5, missed=0.1, dropout=[0.2, 0.5], between={"arm": [0, 0, 1]}, time="day"
    )(1)
    assert_allclose(frame.visit.value_counts(sort=False).sort_index() / 20_000, [1, 0.72, 0.36], atol=0.01)
    assert_allclose(frame.groupby("visit").day.agg(["min", "max"]), [[0, 0], [0.5, 1.5], [2.5, 3.5]], atol=0.01)
    assert frame.groupby("id").arm.first().mean() == pytest.approx(1 / 3, abs=1e-4)


def test_dropout_accepts_per_row_probabilities():
    remaining_rows = lc.drop_out(DESIGN, DESIGN.x > 1, subject="id", time="t", seed=1)
    previous_max = DESIGN.sort_values("t").groupby("id").x.transform(lambda x: x.shift().cummax()).reindex(DESIGN.index)
    assert remaining_rows.equals(DESIGN[~(previous_max > 1)])
    assert len(lc.drop_out(pl.DataFrame(DESIGN.to_dict("list")), 1, subject="id", time="t")) == 6000


@pytest.mark.parametrize(
    ("overrides", "pattern"),
    [
        ({"rho": None, "roh": 0.5}, r"Missing parameters: \['rho'\].*'roh'"),
        ({"age": 1}, "no parameter 'age'"),
        ({"rho": 1}, "rho must lie"),
        ({"var(t)": -1}, r"var\(t\) must not be negative"),
        ({"cov(Intercept, t)": 2}, "too large"),
        ({"x": np.nan}, "x must be finite"),
    ],
)
def test_invalid_parameters_raise_model_error(overrides, pattern):
    parameters = FIXED_EFFECTS | {"var(Intercept)": 1, "var(t)": 1, "var(residual)": 1, "rho": 0.5} | overrides
    with pytest.raises(lc.ModelError, match=pattern):
        make_mixed_model("+ (1 + t | id)", serial="ar1").simulation(
            SMALL_DESIGN, {name: value for name, value in parameters.items() if value is not None}
        )


@pytest.mark.parametrize(
    "model",
    [
        make_mixed_model("+ (1 | id)", "log(y)", serial="cs"),
        make_mixed_model("+ (1 + t | id)", "log(y)"),
        lc.VisitModel("log(y) ~ x", subject="id", time="t"),
        lc.MedianModel("log(y) ~ x", subject="id", time="t"),
        lc.CopulaModel(
            make_mixed_model("+ (1 | id)", "log(y)"), make_mixed_model(y="z"), copula="frank", dependence="t"
        ),
    ],
    ids=lambda model: type(model).__name__,
)
def test_prepared_fit_matches_model_fit(model):
    design = SMALL_DESIGN.sample(frac=1, random_state=1).assign(x=SMALL_DESIGN.x.mask(SMALL_DESIGN.index == 5))
    prepared = model.prepare(pl.DataFrame(design.to_dict("list")))
    for seed in (1, 2):
        y, z = np.random.default_rng(seed).normal(size=(2, len(design))) + design.id.to_numpy() % 3
        frame = design.assign(y=np.exp(y), z=z)
        expected = model.fit(frame).table()
        pd.testing.assert_frame_equal(prepared.fit(frame).table(), expected, check_exact=True)
        pd.testing.assert_frame_equal(
            prepared.fit([y, z] if isinstance(model, lc.CopulaModel) else y).table(), expected, rtol=1e-3
        )
    with pytest.raises(lc.DataError, match="160 rows"):
        prepared.fit(frame[::-1])


@pytest.mark.filterwarnings("ignore::longcop.ConvergenceWarning")
@pytest.mark.parametrize(
    "model", [make_mixed_model("+ (1 | id)"), lc.MedianModel("y ~ x", subject="id", time="t")], ids=["mixed", "median"]
)
def test_prepared_sample_matches_model_sample(model):
    y = np.random.default_rng(1).normal(size=len(SMALL_DESIGN)).round(1)
    actual, expected = (
        model.prepare(SMALL_DESIGN).sample(y, 1, 20, 20, seed=1),
        model.sample(SMALL_DESIGN.assign(y=y), 1, 20, 20, seed=1),
    )
    assert actual.table().equals(expected.table())
