"""Varying dependence, innovation scores, the sandwich and its tests."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix
from numpy.testing import assert_allclose
from scipy import special, stats
from support.joint_reference import MIXED_MARGINS, VISIT_MARGINS, compute_stacked_sandwich, simulate_joint_data

import longcop as lc

FRAME = simulate_joint_data(1)


@pytest.mark.parametrize(
    ("margins", "options", "jitter"),
    [
        (MIXED_MARGINS, {"copula": "gaussian"}, 0),
        (MIXED_MARGINS, {"copula": "t", "dependence": "g", "scores": "innovation"}, 0),
        (MIXED_MARGINS, {"copula": "t", "dependence": "t + x"}, 0.5),
        (
            MIXED_MARGINS,
            {"copula": "gumbel", "rotation": 180, "dependence": "bs(t, df=3)", "scores": "innovation"},
            0.5,
        ),
        (VISIT_MARGINS, {"copula": "clayton", "dependence": "C(t)"}, 0),
        ((VISIT_MARGINS[0], MIXED_MARGINS[1]), {"copula": "frank", "dependence": "g + x"}, 0),
    ],
    ids=str,
)
def test_fit_and_sandwich_match_dense_reference(margins, options, jitter):
    frame = simulate_joint_data(3, 40, jitter)
    fit = lc.CopulaModel(*margins, **options).fit(frame.sample(frac=1, random_state=1), "ml")
    design = model_matrix(fit.model.dependence, frame.dropna()).model_spec.get_model_matrix(
        frame.assign(t=frame.t.clip(*frame.dropna().t.agg(["min", "max"])))
    )
    llf, gradient, covariance, trace = compute_stacked_sandwich(fit, frame, design.to_numpy(float))
    q = len(fit.params)
    assert list(fit.params.index) == list(design.columns)
    assert fit.copula_llf == pytest.approx(llf, abs=1e-6)
    assert gradient @ covariance @ gradient < 1e-5
    assert_allclose(fit.cov_params(), covariance[:q, :q], atol=3e-3 * covariance[:q, :q].max())
    effective_parameter_count = len(gradient) if fit.model.scores == "innovation" or margins is VISIT_MARGINS else trace
    assert fit.aic == pytest.approx(
        sum(margin.aic for margin in fit.margins) + 2 * effective_parameter_count - 2 * llf, abs=0.05
    )
    if len(gradient) > q:
        assert fit.table().loc["df", "se"] == pytest.approx(np.sqrt(covariance[q, q]) * fit.copula.df**2, rel=3e-3)


@pytest.mark.parametrize("serial", [None, "cs", "toeplitz", "unstructured", "iou", "convolution"])
@pytest.mark.parametrize("scores", ["marginal", "innovation"])
def test_sandwich_se_matches_bootstrap_se(serial, scores):
    first_margin = lc.MixedModel("y ~ x", subject="id", time="t", serial=serial, variance_by=None if serial else "g")
    frame = simulate_joint_data(2, 500).eval("t = t + 1")
    fit = lc.CopulaModel(first_margin, lc.MixedModel("z ~ 1 + (1 | id)"), copula="frank", scores=scores).fit(frame)
    assert fit.dependence().tau_se.item() == pytest.approx(fit.bootstrap(400, seed=1).se["tau"], rel=0.12)


def test_tied_time_innovations_are_invariant_to_row_order():
    frame = FRAME.assign(t=FRAME.t // 2)
    model = lc.CopulaModel(*(lc.MixedModel(f"{y} ~ x + (1 | id)", time="t") for y in "yz"), scores="innovation")
    fit, reversed_fit = model.fit(frame), model.fit(frame[::-1])
    assert_allclose(fit.dependence(), reversed_fit.dependence(), rtol=1e-5)
    assert "composite" in fit.summary().facts["Fit"]
    assert_allclose(fit.scores().y, fit.margins[0].residuals("innovation")[fit.scores().index])


@pytest.mark.parametrize("dependence", ["1", "C(t)", "bs(x, df=3) + g"])
def test_fit_is_invariant_to_order_labels_units_threads_and_swap(dependence):
    model = lc.CopulaModel(*MIXED_MARGINS, copula="gumbel", rotation=90, dependence=dependence)
    frame = FRAME.eval("z = -z")
    fit = model.fit(frame)
    transformed_frame = frame.assign(
        id=[f"s{97 * subject_id % 61}" for subject_id in frame.id], y=1e5 * frame.y + 3
    ).sample(frac=1, random_state=1)
    transformed_fit = replace(model, first=model.second, second=model.first, rotation=270).fit(
        transformed_frame, threads=1
    )
    pd.testing.assert_frame_equal(fit.dependence(), transformed_fit.dependence(), rtol=2e-3)
    assert transformed_fit.gof(19).statistic == pytest.approx(fit.gof(19).statistic, rel=2e-3)
    assert pickle.loads(pickle.dumps(fit)).table().equals(fit.table())


def test_dependence_at_new_rows_matches_level_table():
    fit = lc.CopulaModel(*MIXED_MARGINS, copula="t", df=5, dependence="g * C(t)").fit(FRAME)
    by_level, by_row = fit.dependence(), fit.dependence(FRAME)
    assert list(by_level.index) == [(g, t) for g in "ab" for t in range(6)]
    assert_allclose(by_row, by_level.loc[list(zip(FRAME.g, FRAME.t, strict=True))], rtol=1e-6)
    assert fit.table().loc["tau [g=b, t=3]", "upper"] == pytest.approx(by_level.loc[("b", 3), "tau_upper"])


def test_dependence_is_independent_of_batch_size():
    frame = simulate_joint_data(3, 200)
    fit = lc.CopulaModel(*MIXED_MARGINS, copula="t", dependence="x").fit(frame)
    assert_allclose(fit.dependence(frame).iloc[::100], fit.dependence(frame.iloc[::100]), rtol=1e-8)
    assert_allclose(fit.copula.tau, fit.dependence().tau)


def test_dependence_tests_are_invariant_to_coding():
    treatment_coded, dummy_coded = (
        lc.CopulaModel(*MIXED_MARGINS, dependence=formula).fit(FRAME) for formula in ("C(t)", "0 + C(t)")
    )
    test = treatment_coded.test_constancy()
    assert (test.df_num, test.pvalue) == pytest.approx((5, dummy_coded.test_constancy().pvalue))
    assert treatment_coded.anova().loc["C(t)", "F"] == pytest.approx(test.fvalue, rel=0.1)
    assert treatment_coded.test("C(t)[T.2] = 0").pvalue == pytest.approx(dummy_coded.test("C(t)[2] = C(t)[0]").pvalue)
    assert treatment_coded.test("C(t)[T.2] = 0").pvalue == pytest.approx(treatment_coded.pvalues["C(t)[T.2]"])
    assert f"p = {test.pvalue:.3g}" in str(treatment_coded.summary())


@pytest.mark.parametrize(
    "margins",
    [MIXED_MARGINS, VISIT_MARGINS, (VISIT_MARGINS[0], MIXED_MARGINS[1])],
    ids=["mixed", "visits", "one of each"],
)
@pytest.mark.parametrize("scores", ["marginal", "innovation"])
@pytest.mark.parametrize("dependence", ["C(t)", "x"])
def test_simulation_recovers_dependence_and_matches_parametric_replicate(margins, scores, dependence):
    frame = simulate_joint_data(4, 1500)
    frame["z"] += frame.y.fillna(0) * 0.2 * (frame.t if dependence == "C(t)" else frame.x)
    fit = lc.CopulaModel(*margins, copula="frank", dependence=dependence, scores=scores).fit(frame)
    refit = fit.model.fit(fit.simulate(seed=3))
    assert fit.test_constancy().pvalue < 1e-3
    assert (abs(refit.params - fit.params) < 4 * refit.bse).all()
    replicate = fit.bootstrap(2, "parametric", seed=3).replicates.iloc[0]
    common_names = [name for name in replicate.index if not name.startswith("z")]
    assert_allclose(replicate[common_names], refit.table().estimate[common_names], atol=2e-3)


@pytest.mark.parametrize("dependence", ["C(t)", "g + x"])
def test_dependence_bootstrap_se_matches_sandwich_se(dependence):
    fit = lc.CopulaModel(*VISIT_MARGINS, copula="gumbel", dependence=dependence).fit(simulate_joint_data(5, 400))
    se = fit.bootstrap(1000, seed=1).se.filter(regex="^(tau|dependence)")
    assert_allclose(se, fit.table().se[se.index], rtol=0.12)


def test_resample_without_level_sets_only_its_estimate_to_nan():
    frame = FRAME.assign(rare=FRAME.id >= 52)
    for dependence, inestimable_name, estimable_name in (
        ("rare", "tau [rare=True]", "tau [rare=False]"),
        ("rare + x", "dependence: rare", "dependence: x"),
    ):
        result = lc.CopulaModel(*MIXED_MARGINS, dependence=dependence).fit(frame).bootstrap(20_000, seed=1)
        assert 0 < result.replicates[inestimable_name].isna().sum() < 20
        assert result.replicates[estimable_name].notna().all()


@pytest.mark.parametrize("dependence", ["g", "g + t"])
@pytest.mark.parametrize(("sign", "noise_sd", "expected_text"), [(-1, 1, "rotation"), (1, 0, "perfectly")])
def test_boundary_in_one_group_preserves_other_group_se(dependence, sign, noise_sd, expected_text):
    rng, frame = np.random.default_rng(1), FRAME.dropna()
    # Each group is standardised separately, so that both margins give it the same normal scores.
    boundary_frame = frame.assign(
        z=np.where(frame.g == "a", sign * frame.y + noise_sd * rng.normal(size=len(frame)), frame.z)
    )
    margins = (lc.MixedModel(f"{y} ~ g", subject="id", variance_by="g") for y in "yz")
    fit = lc.CopulaModel(*margins, copula="clayton", dependence=dependence).fit(boundary_frame)
    table = fit.dependence(pd.DataFrame({"g": ["a", "b"], "t": 2}))
    assert (fit.converged, fit.singular, list(table.tau_se.isna())) == (True, True, [True, False])
    assert table.tau[0] == pytest.approx(1 - noise_sd, abs=2e-4)
    assert expected_text in str(fit.summary())
    with pytest.raises(lc.DataError, match="boundary"):
        fit.test_constancy()


def test_design_that_fixes_group_theta_raises_model_error():
    with pytest.raises(lc.ModelError, match="Keep the intercept"):
        lc.CopulaModel(*MIXED_MARGINS, dependence="0 + as.numeric(h)").fit(FRAME.assign(h=FRAME.g == "a"))


def test_missing_dependence_predictor_drops_pair_but_not_margin_rows():
    frame = FRAME.assign(w=FRAME.x.mask(FRAME.id == 5))
    fit, complete_fit = (lc.CopulaModel(*MIXED_MARGINS, dependence=formula).fit(frame) for formula in ("w", "x"))
    assert (fit.nobs, fit.n_pairs) == (complete_fit.nobs, len(frame.dropna()))
    assert fit.margins[0].llf == complete_fit.margins[0].llf
    assert fit.model.fit(fit.simulate(seed=1)).n_pairs == fit.n_pairs


@pytest.mark.parametrize(
    ("dependence", "column_overrides", "pattern"),
    [
        ("C(t)", {"z": FRAME.z.mask((FRAME.t == 3) & (FRAME.id > 3))}, "Where t=3, too few pairs.*2 subjects"),
        ("h + x", {"h": np.where(FRAME.id == 4, "a", "b")}, "Where h=a, too few pairs.*1 subjects"),
        ("x + h", {"h": 2 * FRAME.x}, "'h' is a combination"),
        ("bs(t, df=7)", {}, "fewer df"),
        ("log(t)", {}, r"Row 6 \(subject 1, time 0\).*finite"),
        ("h", {"h": np.nan}, "missing value in 'h'"),
        ("h", {}, "no column 'h'"),
    ],
)
def test_inestimable_dependence_raises_data_error(dependence, column_overrides, pattern):
    with pytest.raises(lc.DataError, match=pattern):
        lc.CopulaModel(*MIXED_MARGINS, dependence=dependence).fit(FRAME.assign(**column_overrides))


def test_gof_accepts_true_family_and_rejects_false_family():
    true_fit = lc.CopulaModel(*MIXED_MARGINS, copula="clayton").fit(simulate_joint_data(6, 300))
    frame = true_fit.simulate(seed=1)
    assert true_fit.model.fit(frame).gof(seed=1).pvalue > 0.05
    assert replace(true_fit.model, copula="frank").fit(frame).gof(999, seed=1).pvalue == 0.001


def test_summary_reports_non_normal_margin():
    fit = lc.CopulaModel(*MIXED_MARGINS).fit(
        simulate_joint_data(7, 300).eval("y = exp(y / 2)").eval("z = z * (0.4 + t / 5)")
    )
    summary, z = fit.summary(), fit.scores().y
    row = list(summary.tables.values())[-1].loc["y"]
    expected = stats.skew(z), stats.kurtosis(z), stats.kstest(z, special.ndtr).statistic
    assert_allclose(row[["skewness", "kurtosis", "distance"]], expected, atol=1e-3)
    assert any("of y are far from" in note for note in summary.notes)
    assert any("of z have mean" in note and "where t is" in note for note in summary.notes)
