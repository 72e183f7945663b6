"""Tests, intervals and robust errors, against lmerTest, nlme, mmrm and dense algebra."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from support.dense_reference import DenseReference
from support.designs import simulate_panel

import longcop as lc

EXPECTED = json.loads((Path(__file__).parents[1] / "reference" / "inference.json").read_text())


@pytest.fixture(scope="module")
def early_visits(pbc):
    return pbc.query("id <= 40 and visit <= 4").assign(stage=lambda frame: frame.stage.clip(lower=2))


@pytest.fixture(scope="module")
def slope_fit(early_visits):
    return lc.MixedModel("albumin ~ C(stage) + trt * visit + (1 + visit | id)").fit(early_visits)


def test_t_and_type_3_tests_match_lmertest(slope_fit):
    for table, key in ((slope_fit.table()[:6], "coefficients"), (slope_fit.anova(type=3), "type3")):
        for column, expected in EXPECTED[key].items():
            assert_allclose(table[column], expected, rtol=5e-3, atol=1e-8, err_msg=column)


def test_effects_residuals_and_rho_interval_match_nlme(pbc):
    model = lc.MixedModel("log_ast ~ visit + (1 | id)", time="visit", serial="ar1", variance_by="trt")
    fit, expected = model.fit(pbc.query("visit <= 8")), EXPECTED["serial"]
    subject_rows = pbc.query("visit <= 8 and id == 2").index
    assert fit.llf == pytest.approx(expected["llf"], abs=1e-5)
    assert_allclose(fit.random_effects["Intercept"][:5], expected["effects"], atol=1e-3)
    assert_allclose(fit.fittedvalues[subject_rows], expected["fitted"], atol=1e-3)
    assert_allclose(fit.residuals("standardised")[subject_rows], expected["standardised"], atol=3e-3)
    assert_allclose(fit.table().loc["rho", ["lower", "estimate", "upper"]], expected["rho"], atol=2e-3)


def test_robust_inference_matches_mmrm(early_visits):
    fit = lc.MixedModel("albumin ~ C(stage) + trt * visit", subject="id", time="visit", serial="unstructured").fit(
        early_visits
    )
    robust, expected = fit.robust(), EXPECTED["robust"]
    assert fit.llf == pytest.approx(expected["llf"], abs=1e-5)
    assert_allclose(robust.bse, expected["se"], rtol=1e-3)
    assert_allclose(robust.dof, expected["dof"], rtol=1e-3)
    assert "40 subjects" in str(robust.summary())


def test_robust_f_test_matches_clubsandwich(early_visits):
    expected = json.loads((Path(__file__).parents[1] / "reference" / "sandwich.json").read_text())
    robust = lc.MixedModel("albumin ~ trt + C(visit) + C(stage)", subject="id").fit(early_visits).robust()
    assert_allclose(robust.anova().loc["C(visit)"], [expected[name] for name in ("F", "df_num", "dof", "p")], rtol=1e-6)


def test_type_3_anova_treats_booleans_as_factors(early_visits):
    formula_template = "albumin ~ {} * visit + (1 | id)"
    tables = [
        lc.MixedModel(formula_template.format(arm))
        .fit(early_visits.assign(treated=early_visits.trt == "arm1"))
        .anova(type=3)
        for arm in ("trt", "treated", "I(trt == 'arm1')")
    ]
    assert_allclose(tables[1:], [tables[0]] * 2, rtol=1e-6)


def test_times_differing_by_rounding_error_are_merged():
    frame = simulate_panel(np.random.default_rng(1))
    model = lc.MixedModel("y ~ x", subject="id", time="t", serial="unstructured")
    assert model.fit(frame.assign(t=np.where(frame.g == "a", frame.t * 0.1, frame.t / 10))).llf == pytest.approx(
        model.fit(frame).llf
    )


def test_variance_bootstrap_with_rare_group_raises_data_error():
    fit = lc.MixedModel("y ~ x + (1 | id)", variance_by="rare").fit(
        simulate_panel(np.random.default_rng(1)).eval("rare = id < 2")
    )
    with pytest.raises(lc.DataError, match=r"only 2 of.*parametric"):
        fit.bootstrap(10, variance=True)


@pytest.mark.parametrize("subject_count", [7, 3000])
def test_robust_mean_inference_matches_t_test_of_subject_means(subject_count):
    frame = simulate_panel(np.random.default_rng(1), subject_count)
    robust = lc.MixedModel("y ~ 1", subject="id").fit(frame).robust()
    assert (robust.bse.item(), robust.dof.item()) == pytest.approx(
        (frame.groupby("id").y.mean().sem(), subject_count - 1)
    )


def test_robust_rejects_single_subject_coefficient():
    frame = simulate_panel(np.random.default_rng(1)).eval("alone = id == 3")
    with pytest.raises(lc.DataError, match="alone"):
        lc.MixedModel("y ~ x + alone + (1 | id)").fit(frame).robust()


def test_type_2_anova_matches_gls_deviance_differences():
    reference = DenseReference(
        simulate_panel(np.random.default_rng(2), keep_probability=0.7), "x + g * C(t)", random="1", serial="ar1"
    )
    fit = lc.MixedModel(**reference.specification).fit(reference.frame)
    covariances = reference.build_reported_covariances(fit.variance)

    def compute_deviance(terms):
        return -2 * replace(reference, fixed=terms, reml=False).fit_gls(covariances)[0]

    table, main_effects_deviance = fit.anova(), compute_deviance("x + g + C(t)")
    differences = [
        compute_deviance("g * C(t)") - compute_deviance(reference.fixed),
        compute_deviance("x + C(t)") - main_effects_deviance,
        compute_deviance("x + g") - main_effects_deviance,
    ]
    assert_allclose(
        table.F * table.df_num, [*differences, main_effects_deviance - compute_deviance(reference.fixed)], rtol=1e-6
    )


def test_fit_matches_paired_and_welch_t_tests():
    frame = simulate_panel(np.random.default_rng(3), 21, times=(0, 1))
    differences = frame.pivot(index=["g", "id"], columns="t", values="y").diff(axis=1)[1]
    paired_test = lc.MixedModel("y ~ t", subject="id", time="t", serial="unstructured").fit(frame).test("t = 0.1")
    assert (paired_test.df_denom, paired_test.pvalue) == pytest.approx(
        (20, stats.ttest_1samp(differences, 0.1).pvalue), rel=1e-3
    )
    welch_test = stats.ttest_ind(differences["a"], differences["b"], equal_var=False)
    fit = lc.MixedModel("y ~ g", subject="id", variance_by="g").fit(differences.reset_index(name="y"))
    assert (fit.dof.iloc[1], fit.pvalues.iloc[1]) == pytest.approx((welch_test.df, welch_test.pvalue), rel=1e-3)
    # Each group's REML deviance exceeds its minimum by 10 (r - 1 - log r), where r = estimate / variance.
    ratios = differences["a"].var() / fit.table(0.9).loc["var(residual)[a]", ["lower", "upper"]]
    assert_allclose(10 * (ratios - 1 - np.log(ratios)), stats.chi2.ppf(0.9, 1), rtol=1e-3)


def test_large_sample_variance_interval_matches_chi_squared():
    frame = simulate_panel(np.random.default_rng(3), 200)
    fit, sum_of_squares = lc.MixedModel("y ~ 1", subject="id").fit(frame), 999 * frame.y.var()
    assert_allclose(
        fit.table().loc["var(residual)", ["upper", "lower"]], sum_of_squares / np.array(stats.chi2.interval(0.95, 999))
    )
    assert "Wald intervals" in str(fit.summary())


@pytest.mark.parametrize("intercept_sd", [0, 1.5])
@pytest.mark.parametrize(
    "options",
    [{"random": "1", "serial": "ar1"}, {"random": "1 + t"}, {"random": "1", "serial": "exponential"}],
    ids=str,
)
def test_profile_interval_bounds_match_dense_deviance_threshold(options, intercept_sd):
    reference = DenseReference(
        simulate_panel(
            np.random.default_rng(6), 25, intercept_sd=intercept_sd, slope_sd=intercept_sd / 4, rho=0.3 * intercept_sd
        ),
        "x + t",
        **options,
    )
    fit = lc.MixedModel(**reference.specification).fit(reference.frame)
    table = fit.table().loc[fit.variance.index]

    def compute_deviance_increase(nuisance_parameters, name, bound):
        values = fit.variance
        values[values.index != name], values[name] = nuisance_parameters, bound
        is_feasible = values.filter(regex="^(var|range)").min() >= 0 and abs(values.get("rho", 0)) < 1
        if (
            not is_feasible
            or np.linalg.eigvalsh(reference.build_reported_effect_covariance(values))[0] < -1e-9
            or values["var(residual)"] < 1e-6
        ):
            return 1e3 + np.abs(nuisance_parameters - fit.variance.drop(name)).sum()
        return 2 * (fit.llf - reference.fit_gls(reference.build_reported_covariances(values))[0])

    for name in table.index:
        start = (fit.variance + 0.3 * table.index.str.match("var|range")).drop(name) * (
            1 - table.index.drop(name).str.match("cov")
        )
        for bound in table.loc[name, ["lower", "upper"]]:
            min_increase = 1e9
            for initial_point in (start, fit.variance.drop(name)):
                optimum = optimize.minimize(
                    compute_deviance_increase, initial_point, (name, bound or 1e-3), "Nelder-Mead"
                )
                min_increase = min(
                    min_increase,
                    optimize.minimize(compute_deviance_increase, optimum.x, (name, bound or 1e-3), "Nelder-Mead").fun,
                )
            assert min_increase < 3.85 if bound == 0 else min_increase == pytest.approx(3.841, abs=0.05), (name, bound)


def test_text_and_matrix_hypotheses_agree(slope_fit):
    text_result = slope_fit.test("C(stage)[T.3] = C(stage)[T.4], 2 * visit + trt[T.arm1]:visit = 0")
    matrix_result = slope_fit.test([[0, 1, -1, 0, 0, 0], [0, 0, 0, 0, 2, 1]])
    assert (text_result.fvalue, text_result.df_denom, text_result.pvalue) == pytest.approx(
        (matrix_result.fvalue, matrix_result.df_denom, matrix_result.pvalue)
    )
    assert text_result.contrasts.index[0] == "C(stage)[T.3] = C(stage)[T.4]"
    assert slope_fit.test("`visit`").pvalue == pytest.approx(slope_fit.pvalues["visit"])
    assert slope_fit.test("visit = -1e-2").contrasts.estimate.item() == pytest.approx(slope_fit.params["visit"])
    assert slope_fit.test(pd.Series({"visit": 1, "Intercept": 0})).pvalue == pytest.approx(slope_fit.pvalues["visit"])
    redundant_result = slope_fit.test(["visit = 0", "3 * visit = 0"])
    assert (redundant_result.df_num, redundant_result.pvalue) == (1, pytest.approx(slope_fit.pvalues["visit"]))


@pytest.mark.parametrize(
    "hypothesis",
    [
        "weight = 0",
        "visit * visit = 1",
        "abs(visit)",
        pd.Series({"age": 1}),
        "",
        "0 = 0",
        "visit = 0, visit = 1",
        [1, 2],
        [],
        None,
    ],
)
def test_invalid_hypothesis_raises_model_error(slope_fit, hypothesis):
    with pytest.raises(lc.ModelError):
        slope_fit.test(hypothesis)


def test_variance_se_matches_parametric_bootstrap_se():
    frame = simulate_panel(np.random.default_rng(4), 600, times=range(8))
    fit = lc.MixedModel("y ~ x + t + (1 + t | id)", time="t", serial="exponential", variance_by="g").fit(frame)
    se = fit.bootstrap(1500, "parametric", variance=True, seed=1).se
    assert_allclose(se, fit.table().se[se.index], rtol=0.08)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "subject_count", "tolerance"),
    [
        ({"random": "1"}, 24, 0.025),
        ({"random": "1 + t"}, 24, 0.025),
        ({"serial": "cs", "variance_by": True}, 24, 0.025),
        ({"random": "1", "serial": "ar1"}, 24, 0.025),
        ({"serial": "toeplitz"}, 24, 0.03),
        ({"serial": "unstructured"}, 100, 0.025),
        ({"serial": "unstructured"}, 24, 0.1),  # The manual warns of this case.
    ],
    ids=str,
)
def test_small_sample_tests_and_intervals_have_nominal_coverage(options, subject_count, tolerance):
    reference = DenseReference(
        simulate_panel(np.random.default_rng(5), subject_count, keep_probability=0.9, intercept_sd=1.5, slope_sd=0.6),
        "g * t",
        **options,
    )
    true_fit = lc.MixedModel(**reference.specification).fit(reference.frame)
    null_hypothesis = [f"`{name}` = {true_fit.params[name]:.12f}" for name in ("g[T.b]", "g[T.b]:t")]
    coverage_indicators = []
    for seed in range(2000):
        fit = true_fit.model.fit(true_fit.simulate(seed))
        test, robust, intervals = (
            fit.test(null_hypothesis),
            fit.robust().test(null_hypothesis),
            fit.table().loc[true_fit.variance.index],
        )
        is_variance_covered = (intervals.lower <= true_fit.variance) & (true_fit.variance <= intervals.upper)
        coverage_indicators.append(
            [
                test.contrasts.p.iloc[0] > 0.05,
                test.pvalue > 0.05,
                robust.contrasts.p.iloc[0] > 0.05,
                robust.pvalue > 0.05,
                is_variance_covered.mean(),
            ]
        )
    print(options, subject_count, "t, F, robust t, robust F, variances:", np.mean(coverage_indicators, axis=0).round(3))
    assert_allclose(np.mean(coverage_indicators, axis=0), 0.95, atol=tolerance)
