"""A study's performance measures compared with theory, and its random streams, failures and scenarios."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.studies import estimate_noisy_mean, estimate_t_interval, generate_normal, run_study

import longcop as lc

pytestmark = pytest.mark.filterwarnings("ignore::longcop.ConvergenceWarning")


def test_performance_measures_and_mcse_match_theory():
    row = run_study(estimators={"t": estimate_t_interval}, replicates=3000, truth={"mu": 2.1}).table().loc["t", "mu"]
    se, critical_value = 10**-0.5, stats.t.ppf(0.975, 9)
    mean_se = se * stats.chi(9).mean() / 3
    expected = {
        "bias": (-0.1, se),
        "bias_percent": (-10 / 2.1, 100 * se / 2.1),
        "mcsd": (se, se / np.sqrt(2)),
        "mean_se": (mean_se, se * stats.chi(9).std() / 3),
        "mse": (0.11, np.sqrt(2 * se**4 + 0.04 * se**2)),
        "coverage": (
            coverage := np.diff(stats.nct(9, 0.1 / se).cdf([-critical_value, critical_value]))[0],
            np.sqrt(coverage * (1 - coverage)),
        ),
        "length": (2 * critical_value * mean_se, 2 * critical_value * se * stats.chi(9).std() / 3),
    }
    for name, (value, sd) in expected.items():
        assert row[f"{name}_mcse"] == pytest.approx(sd / np.sqrt(3000), rel=0.1)
        assert abs(row[name] - value) < 3.5 * row[f"{name}_mcse"]
    assert row["power"] > 0.99


def test_power_under_null_equals_one_minus_coverage():
    row = (
        run_study(lambda rng: generate_normal(rng) - 2, {"t": estimate_t_interval}, truth={"mu": 0})
        .table()
        .loc["t", "mu"]
    )
    assert (row["power"], np.isnan(row["bias_percent"])) == (pytest.approx(1 - row["coverage"]), True)


def test_failures_are_counted_recorded_and_reproducible():
    with pytest.warns(lc.ConvergenceWarning, match="of 400 fits failed.*first value is large"):
        result = run_study()
    failed_indices = [k for k in range(200) if result.data(k)[0] > 3.5]
    assert list(result.messages.replicate) == failed_indices != []
    assert list(result.table().n_failed) == [0, len(failed_indices)]
    assert list(result.table().n) == [200, 200 - len(failed_indices)]
    assert result.replicates.loc["noisy", "mu", failed_indices[0]].isna().all()
    with pytest.raises(ValueError, match="first value"):
        result.rerun(failed_indices[0], "noisy")
    assert result.rerun(0, "noisy")["mu"] == result.replicates.estimate["noisy", "mu", 0]
    assert pickle.loads(pickle.dumps(result)).table().equals(result.table())
    assert "first value is large" in str(result.summary()).replace("\n", " ")


def test_warnings_invalid_estimates_and_generator_errors_are_recorded():
    def estimate_with_warning(sample, rng):
        if sample[0] > 2:
            warnings.warn("Hm.", stacklevel=1)
        return {"mu": np.nan if sample[1] > 3 else 2}

    result = run_study(
        lambda rng: generate_normal(rng) + 0 * (1 // int(rng.uniform() < 0.9)), {"warning": estimate_with_warning}
    )
    assert set(result.messages.message.str[:24]) == {
        "UserWarning: Hm.",
        "DataError: The estimate ",
        "In generate: ZeroDivisio",
    }
    assert result.table().n.item() + result.n_failed == 200
    assert result.n_warned == (~result.messages.failed).sum() > 50


def test_replicate_is_independent_of_other_estimators_and_scenarios():
    def overwrite_sample(sample, rng):
        sample[:] = rng.normal()
        return {"mu": 0}

    expected = run_study(estimators={"noisy": estimate_noisy_mean}, replicates=20).replicates.loc["noisy", "mu"]
    combined_replicates = run_study(
        estimators={"mutating": overwrite_sample, "noisy": estimate_noisy_mean}, scenarios={"n": [5, 10]}
    ).replicates
    pd.testing.assert_frame_equal(combined_replicates.sort_index().loc[10, "noisy", "mu"].loc[:19], expected)


def test_truth_is_evaluated_per_scenario():
    options = {"truth": lambda n, shift: {"mu": 2 + shift}, "estimators": {"t": estimate_t_interval}}
    result = run_study(
        lambda rng, n, shift: generate_normal(rng, n) + shift, scenarios={"n": [4, 64], "shift": [0, 5]}, **options
    )
    assert list(result.table().index.names) == ["n", "shift", "estimator", "parameter"]
    assert list(result.table().mcsd) == pytest.approx([0.5, 0.5, 0.125, 0.125], rel=0.15)
    assert result.table().bias.abs().max() < 0.1
    assert len(result.data(3, n=64, shift=5)) == 64


def test_study_extracts_every_result_type_reproducibly():
    median_model, times = lc.MedianModel("y ~ x + z", subject="id", time="t"), np.array([1.0, 2, 4])
    mixed_model = lc.MixedModel("y ~ x + z + (1 | id)")
    estimators = {
        "M": lambda data, rng: median_model.fit(data),
        "reml": lambda data, rng: mixed_model.fit(data),
        "robust": lambda data, rng: mixed_model.fit(data).robust(),
        "bootstrap": lambda data, rng: mixed_model.fit(data).bootstrap(20),
        "posterior": lambda data, rng: mixed_model.sample(data, 1, 50, 50),
    }
    true_trend = pd.Series((times - 2) ** 2, times)
    truth = {"x": 3, "var(Intercept)": 1, "trend": true_trend}
    result = run_study(lambda rng: lc.datasets.simulate_skewed(20), estimators, truth=truth, replicates=3, level=0.8)
    assert list(result.table().loc["M"].index) == ["x", "trend"]
    replicates = result.replicates.sort_index()
    for name in estimators:
        table = result.rerun(1, name).table(0.8).rename(columns={"mean": "estimate", "hdi_upper": "upper"})
        assert list(replicates.loc[(name, "x", 1), ["estimate", "upper"]]) == pytest.approx(
            list(table.loc["x", ["estimate", "upper"]])
        )
    squared_errors = [np.mean((result.rerun(k, "M").trend(times).estimate - true_trend) ** 2) for k in range(3)]
    assert result.table().mise["M", "trend"] == pytest.approx(np.mean(squared_errors))


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ({"truth": {"nu": 2}}, "'nu', which no estimator reports"),
        ({"truth": {"mu": np.sin}}, "Series"),
        ({"truth": {}}, "truth must map"),
        ({"estimators": {"t": 3}}, "functions"),
        ({"scenarios": {"n": 5}}, "list of values"),
        ({"scenarios": {"n": [5, 5]}}, "the same"),
        ({"scenarios": {"n": [[1]]}}, "numbers or text"),
        ({"executor": 4}, "Dask"),
        ({"replicates": 1}, "replicates"),
    ],
)
def test_invalid_study_options_raise_model_error(options, pattern):
    with pytest.raises(lc.ModelError, match=pattern):
        run_study(**options)
