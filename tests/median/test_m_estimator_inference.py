"""Linear hypotheses, term tests and the bootstrap of the M-estimator."""

import numpy as np
import pytest
from scipy import stats

import longcop as lc


def simulate_frame(subject_count, seed):
    frame = lc.datasets.simulate_skewed(subject_count, seed=seed)
    return frame.assign(site=np.array(["a", "b", "c"])[frame.id % 3])


def fit_model(formula, frame):
    return lc.MedianModel(formula, subject="id", time="t", trend=lc.Spline(2, 0)).fit(frame)


FRAME = simulate_frame(90, 1)


def test_hypothesis_matches_hotelling_test_from_covariance():
    fit = fit_model("y ~ x + z", FRAME)
    distance = fit.params.to_numpy() - [3, -2]
    f_value = distance @ np.linalg.solve(fit.cov_params(), distance) / 2 * 88 / 89
    result = fit.test("x = 3, z = -2")
    assert (result.fvalue, result.df_denom, result.pvalue) == pytest.approx((f_value, 88, stats.f.sf(f_value, 2, 88)))
    assert fit.tvalues.tolist() == pytest.approx((fit.params / np.sqrt(np.diag(fit.cov_params()))).tolist())
    assert fit.dof.tolist() == [89, 89]


@pytest.mark.parametrize("anova_type", [2, 3])
def test_anova_omits_terms_that_trend_absorbs(anova_type):
    fit = fit_model("y ~ x + z + site * t", FRAME)
    table = fit.anova(anova_type)
    assert table["df_num"].to_dict() == {"x": 1, "z": 1, "site": 2, "site:t": 2}
    assert table.loc["x", "F"] == pytest.approx(fit.tvalues["x"] ** 2)
    assert table.loc["site:t", "p"] == pytest.approx(fit.test("site[T.b]:t = 0, site[T.c]:t = 0").pvalue)


def test_type_3_tests_slope_averaged_over_levels():
    fit = fit_model("y ~ z + site * x", FRAME)
    expected = fit.test("x + (site[T.b]:x + site[T.c]:x) / 3 = 0").fvalue
    assert fit.anova(3).loc["x", "F"] == pytest.approx(expected)


def test_model_with_only_trend_has_empty_anova():
    assert fit_model("y ~ t", FRAME).anova().empty


def test_null_rejection_rate_is_nominal():
    p_values = [fit_model("y ~ x + z + site", simulate_frame(90, seed)).anova().loc["site", "p"] for seed in range(400)]
    assert np.mean(np.array(p_values) < 0.05) == pytest.approx(0.05, abs=0.03)


def test_parametric_bootstrap_raises_model_error():
    with pytest.raises(lc.ModelError, match="can only resample subjects"):
        fit_model("y ~ x", FRAME).bootstrap(10, "parametric")


def test_bootstrap_standard_errors_match_sandwich():
    fit = fit_model("y ~ x + z", simulate_frame(400, 2))
    bootstrap = fit.bootstrap(300, seed=1)
    assert bootstrap.se.to_dict() == pytest.approx(fit.bse.to_dict(), rel=0.3)
    assert bootstrap.replicates.equals(fit.bootstrap(300, seed=1, threads=1).replicates)


def test_bootstrap_se_of_rounded_response_is_conservative_for_unrounded_median():
    rng, row_count = np.random.default_rng(3), 400
    frame = FRAME.iloc[:row_count].assign(x=np.arange(row_count) % 2, y=np.round(0.7 * rng.normal(size=row_count)))
    fit = lc.MedianModel("y ~ x", subject="id", time="t", trend=None).fit(frame)
    expected_se = 0.7 * np.sqrt(np.pi / 2 * 4 / row_count)
    assert expected_se < fit.bootstrap(400, seed=1).replicates["x"].std() < 1.5 * expected_se
