"""Tests across the visits of a `VisitModel`, against Hotelling's T squared and dense NumPy references."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import longcop as lc

VISIT_COUNT = 3
MODEL = lc.VisitModel("y ~ arm", subject="id", time="t")


def simulate_trial(rng, subject_count=24, missing_fraction=0.0):
    """Return strongly correlated visits with unequal variances, and no effect of any predictor."""
    subject, visit = np.divmod(np.arange(subject_count * VISIT_COUNT), VISIT_COUNT)
    y = (1.5 * rng.normal(size=subject_count)[subject] + rng.normal(size=len(subject))) * (1 + visit)
    site = np.array(["a", "b", "c"])[subject % 3]
    frame = pd.DataFrame(
        {"id": subject, "t": visit, "arm": subject % 2, "site": site, "x": rng.normal(size=len(y)), "y": y}
    )
    return frame[rng.uniform(size=len(frame)) >= missing_fraction]


COMPLETE = simulate_trial(np.random.default_rng(1))
INCOMPLETE = simulate_trial(np.random.default_rng(2), 60, 0.2)


@pytest.mark.parametrize("method", ["reml", "ml"])
def test_anova_with_complete_data_is_hotelling_test(method):
    wide = COMPLETE.pivot(index="id", columns="t", values="y").to_numpy()
    control, treated = wide[::2], wide[1::2]
    difference, pooled = treated.mean(axis=0) - control.mean(axis=0), (np.cov(control.T) + np.cov(treated.T)) / 2
    t_squared, dof = len(wide) / 4 * difference @ np.linalg.solve(pooled, difference), len(wide) - VISIT_COUNT - 1
    f_value = t_squared * dof / (VISIT_COUNT * (len(wide) - 2))
    expected = [f_value, VISIT_COUNT, dof, stats.f.sf(f_value, VISIT_COUNT, dof)]
    assert MODEL.fit(COMPLETE, method).anova().loc["arm"].tolist() == pytest.approx(expected)


def test_contrast_between_visits_is_t_test_of_changes():
    wide = COMPLETE.pivot(index="id", columns="t", values="y")
    change = (wide[2] - wide[0]).to_numpy()
    result = MODEL.fit(COMPLETE).test("arm [t=2] - arm [t=0] = 0")
    assert result.pvalue == pytest.approx(stats.ttest_ind(change[1::2], change[::2]).pvalue)


def test_covariance_with_missing_visits_matches_dense_reference():
    weights, residuals = [], []
    for _, rows in INCOMPLETE.groupby("t"):
        x = np.column_stack([np.ones(len(rows)), rows.arm, rows.x])
        residual = rows.y.to_numpy() - x @ np.linalg.lstsq(x, rows.y)[0]
        weights.append(pd.DataFrame(np.linalg.pinv(x).T * np.sqrt(residual @ residual / (len(rows) - 3)), rows.id))
        residuals.append(pd.Series(residual, rows.id))

    def compute_block(j, k):
        shared = residuals[j].index.intersection(residuals[k].index)
        first, second = residuals[j][shared], residuals[k][shared]
        return (
            weights[j].loc[shared].T
            @ weights[k].loc[shared]
            * (first @ second)
            / np.sqrt((first @ first) * (second @ second))
        )

    fit = lc.VisitModel("y ~ arm + x", subject="id", time="t").fit(INCOMPLETE)
    expected = np.block([[compute_block(j, k) for k in range(VISIT_COUNT)] for j in range(VISIT_COUNT)])
    np.testing.assert_allclose(fit.cov_params(), expected, 1e-8)
    np.testing.assert_allclose(fit.bse, np.sqrt(expected.diagonal()))
    assert fit.test("x [t=0] = x [t=1]").df_denom == min(fit.dof["x [t=0]"], fit.dof["x [t=1]"])
    assert pickle.loads(pickle.dumps(fit)).cov_params().equals(fit.cov_params())


def test_covariance_is_positive_semidefinite_when_pairwise_correlations_conflict():
    rng, pairs = np.random.default_rng(3), [((0, 1), 1), ((1, 2), 1), ((0, 2), -1)]
    rows = [
        (30 * group + index, time, value * sign**position + 0.01 * rng.normal())
        for group, (times, sign) in enumerate(pairs)
        for index, value in enumerate(rng.normal(size=30))
        for position, time in enumerate(times)
    ]
    fit = lc.VisitModel("y ~ 1", subject="id", time="t").fit(pd.DataFrame(rows, columns=["id", "t", "y"]))
    assert np.linalg.eigvalsh(fit.cov_params()).min() > 0


@pytest.mark.parametrize("anova_type", [2, 3])
def test_anova_of_single_visit_matches_mixed_model(anova_type):
    frame, formula = INCOMPLETE[INCOMPLETE.t == 0], "y ~ site * x"
    expected = lc.MixedModel(formula, subject="id").fit(frame).anova(anova_type)
    pd.testing.assert_frame_equal(lc.VisitModel(formula, subject="id", time="t").fit(frame).anova(anova_type), expected)


@pytest.mark.parametrize("anova_type", [2, 3])
def test_anova_omits_visits_that_dropped_term(anova_type):
    frame = COMPLETE.assign(x=COMPLETE.x * (COMPLETE.t > 0))
    table = lc.VisitModel("y ~ x + site", subject="id", time="t").fit(frame).anova(anova_type)
    assert table["df_num"].to_dict() == {"x": 2, "site": 6}


def test_null_rejection_rate_with_missing_visits_is_nominal():
    rng = np.random.default_rng(4)
    p_values = np.array([MODEL.fit(simulate_trial(rng, 40, 0.2)).anova().loc["arm", "p"] for _ in range(400)])
    assert np.mean(p_values < 0.05) == pytest.approx(0.05, abs=0.03)


def test_too_many_visits_for_subjects_raise_data_error():
    with pytest.raises(lc.DataError, match="too few subjects"):
        MODEL.fit(COMPLETE[COMPLETE.id < 4]).anova()


def test_simulate_draws_from_each_visits_regression():
    model = lc.VisitModel("y ~ arm + offset(x)", subject="id", time="t")
    fit = model.fit(simulate_trial(np.random.default_rng(5), 4000, 0.1))
    refit = model.fit(fit.simulate(seed=1))
    assert refit.nobs == fit.nobs
    assert ((refit.params - fit.params).abs() < 4 * fit.bse).all()
    assert refit.variance.tolist() == pytest.approx(fit.variance.tolist(), rel=0.1)


@pytest.mark.parametrize("method", ["subject", "parametric"])
def test_bootstrap_standard_errors_match_least_squares(method):
    fit = MODEL.fit(simulate_trial(np.random.default_rng(6), 300, 0.1))
    bootstrap = fit.bootstrap(600, method, seed=1)
    assert bootstrap.se.to_dict() == pytest.approx(fit.bse.to_dict(), rel=0.2)
    assert bootstrap.replicates.equals(fit.bootstrap(600, method, seed=1, threads=1).replicates)
    correlation = bootstrap.replicates.corr().loc["arm [t=0]", "arm [t=1]"]
    assert correlation == pytest.approx(0.62 if method == "subject" else 0, abs=0.15)


WITHOUT_REFERENCE_LEVEL = COMPLETE[(COMPLETE.t < 2) | (COMPLETE.site != "a")]


def test_coefficient_names_show_absent_reference_level():
    fit = lc.VisitModel("y ~ site", subject="id", time="t").fit(WITHOUT_REFERENCE_LEVEL)
    means = WITHOUT_REFERENCE_LEVEL.query("t == 2").groupby("site").y.mean()
    expected = {"Intercept + site[T.c] [t=2]": means["c"], "site[T.b] - site[T.c] [t=2]": means["b"] - means["c"]}
    assert fit.params.filter(like="t=2").to_dict() == pytest.approx(expected)
    assert fit.test("site[T.b] - site[T.c] [t=2] = 0").df_num == 1
    with pytest.raises(lc.ModelError, match="'site' is not part of a coefficient"):
        fit.test("site[T.b] [t=2] = site[T.b] [t=1]")


def test_type_3_with_empty_cell_raises_data_error():
    fit = lc.VisitModel("y ~ site * x", subject="id", time="t").fit(WITHOUT_REFERENCE_LEVEL)
    with pytest.raises(lc.DataError, match=r"At t=2, .* not estimable"):
        fit.anova(3)


@pytest.mark.parametrize("shift", [0, 0.01])
def test_copied_visit_raises_data_error(shift):
    copied = COMPLETE.query("t == 2").assign(t=3, y=lambda rows: rows.y + shift * rows.arm)
    fit = MODEL.fit(pd.concat([COMPLETE, copied], ignore_index=True))
    with pytest.raises(lc.DataError, match="singular"):
        fit.anova()
    with pytest.raises(lc.DataError, match="singular"):
        fit.test("arm [t=3] = arm [t=2]")
