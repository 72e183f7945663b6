"""The two-stage fit, its simulation and its bootstraps."""

import pickle
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from support.designs import simulate_panel, simulate_two_outcomes

import longcop as lc

FAMILIES = [
    {"copula": "gaussian"},
    {"copula": "t", "df": 4},
    {"copula": "t"},
    {"copula": "frank"},
    {"copula": "clayton"},
    {"copula": "gumbel", "rotation": 180},
    {"copula": "joe"},
]


def make_model(**options):
    first_margin = lc.MixedModel("y ~ x + (1 | id)", time="t", serial="ar1")
    return lc.CopulaModel(first_margin, lc.MixedModel("z ~ t + (1 + t | id)"), **options)


def insert_missing_values(frame):
    return frame.assign(y=frame.y.mask(frame.index % 7 == 0), z=frame.z.mask((frame.index % 5 == 0) | (frame.id == 2)))


def compute_normal_scores(margin, frame, response, columns):
    rows = frame.dropna(subset=response).sort_values(["id", "t"])
    variances = np.concatenate([np.diag(margin.subject_covariance(subject)) for subject in rows.id.unique()])
    return (rows[response] - margin.params["Intercept"] - rows[columns] @ margin.params[columns]) / np.sqrt(variances)


@pytest.mark.parametrize("options", FAMILIES, ids=str)
def test_theta_maximises_copula_llf_at_marginal_scores(options):
    frame = insert_missing_values(simulate_two_outcomes(np.random.default_rng(1), 60)).sample(frac=1, random_state=1)
    frame.loc[8, "y"] += 300  # The normal CDF of this row's normal score rounds to 1.
    fit = make_model(**options).fit(frame)
    pairs = pd.concat(
        [
            compute_normal_scores(fit.margins[0], frame, "y", ["x"]),
            compute_normal_scores(fit.margins[1], frame, "z", ["t"]),
        ],
        axis=1,
    ).dropna()
    assert pairs[0].max() > 9
    copula = fit.copula

    def compute_loss(tau):
        return (
            -type(copula).from_tau(tau, rotation=copula.rotation, df=copula.df).logpdf_scores(pairs[0], pairs[1]).sum()
        )

    optimum = optimize.minimize_scalar(compute_loss, bounds=(0, 0.99), options={"xatol": 1e-9})
    assert (copula.tau, fit.copula_llf) == pytest.approx((optimum.x, -optimum.fun), abs=1e-5)
    assert fit.llf == pytest.approx(
        make_model().first.fit(frame).llf + make_model().second.fit(frame).llf + fit.copula_llf
    )
    observed_row_count = frame[["y", "z"]].notna().any(axis=1).sum()
    assert (fit.n_pairs, fit.nobs, fit.n_dropped, fit.n_subjects) == (
        len(pairs),
        observed_row_count,
        len(frame) - observed_row_count,
        60,
    )


def test_swapping_outcomes_mirrors_rotation():
    frame = simulate_two_outcomes(np.random.default_rng(2), 50).eval("z = -z")
    model = make_model(copula="clayton", rotation=90)
    swapped_model = lc.CopulaModel(model.second, model.first, copula="clayton", rotation=270)
    assert model.fit(frame).copula.tau < -0.2
    assert_allclose(model.fit(frame).dependence(), swapped_model.fit(frame).dependence(), rtol=1e-6)


def test_boundary_fits_are_reported():
    frame = simulate_two_outcomes(np.random.default_rng(3), 40)
    wrong_sign_fit = make_model(copula="gumbel", rotation=90).fit(frame)
    assert (wrong_sign_fit.copula.theta, wrong_sign_fit.copula_llf) == (1, 0)
    assert "rotation" in str(wrong_sign_fit.summary())
    with pytest.warns(UserWarning, match="not valid"):
        wrong_sign_fit.bootstrap(10)
    model = lc.CopulaModel(lc.MixedModel("y ~ 1 + (1 | id)"), lc.MixedModel("z ~ 1 + (1 | id)"))
    collinear_fit = model.fit(frame.eval("z = 2 * y"))
    assert "perfectly" in str(collinear_fit.summary())
    with pytest.raises(lc.DataError, match="no test of fit"):
        collinear_fit.gof()


@pytest.mark.parametrize("options", FAMILIES, ids=str)
def test_simulation_matches_copula_and_subject_covariance(options):
    frame = simulate_two_outcomes(np.random.default_rng(4), 12_000)
    frame.loc[frame.t == 1, "z"] = np.nan
    fit = make_model(**options).fit(frame)
    simulated = fit.simulate(seed=1)
    assert simulated.drop(columns=["y", "z"]).equals(frame[["id", "t", "x"]])
    assert simulated.z.isna().equals(frame.z.isna())
    uniforms = []
    for margin, response, column in zip(fit.margins, "yz", "xt", strict=True):
        marginal_residuals = (
            simulated[response] - margin.params["Intercept"] - margin.params[column] * simulated[column]
        )
        by_subject, covariance = (
            marginal_residuals.dropna().to_numpy().reshape(12_000, -1),
            margin.subject_covariance(0),
        )
        assert_allclose(np.cov(by_subject.T), covariance, atol=0.08 * covariance.max())
        uniforms.append(special.ndtr(by_subject / np.sqrt(np.diag(covariance)))[:, [0, -1]])
    for visit in (0, 1):
        u, v = (margin_uniforms[:, visit] for margin_uniforms in uniforms)
        for a, b in [(0.05, 0.05), (0.5, 0.5), (0.3, 0.8), (0.95, 0.95)]:
            assert stats.binomtest(int(((u < a) & (v < b)).sum()), len(u), fit.copula.cdf(a, b)).pvalue > 1e-4


@pytest.mark.parametrize("options", FAMILIES, ids=str)
def test_parametric_replicate_matches_fit_to_simulated_data(options):
    fit = make_model(**options).fit(insert_missing_values(simulate_two_outcomes(np.random.default_rng(5), 100)))
    replicate = fit.bootstrap(2, "parametric", seed=3).replicates.iloc[0]
    expected = fit.model.fit(fit.simulate(seed=3)).table().estimate
    common_names = [name for name in replicate.index if name != "df" and not name.startswith("z")]
    assert_allclose(replicate[common_names], expected[common_names], atol=1e-3)
    assert ("df" in replicate) == (options == {"copula": "t"})


def test_outcomes_sharing_a_column_are_both_simulated():
    frame = simulate_two_outcomes(np.random.default_rng(1), 300).eval("z = exp(z)")
    fit = lc.CopulaModel(lc.MixedModel("y / sqrt(z) ~ x + (1 | id)"), lc.MixedModel("log(z) ~ t + (1 | id)")).fit(frame)
    simulated = fit.simulate(seed=1)
    assert list(simulated) == ["id", "x", "t", "y / sqrt(z)", "z"]
    assert not np.allclose(simulated.z, frame.z)
    assert fit.model.fit(simulated).copula.theta == pytest.approx(fit.copula.theta, abs=0.08)


def test_subject_replicate_matches_fit_to_a_resample():
    rng = np.random.default_rng(6)
    frame = simulate_panel(rng, subject_count=4, times=range(12))
    frame = frame.assign(z=frame.y + rng.normal(size=48), y=frame.y.mask(frame.index % 7 == 0))
    model = lc.CopulaModel(lc.MixedModel("y ~ x + (1 | id)"), lc.MixedModel("z ~ t + (1 | id)"), copula="frank")
    replicates = model.fit(frame).bootstrap(100, seed=1).replicates
    frames = (
        pd.concat(frame[frame.id == source_id].assign(id=new_id) for new_id, source_id in enumerate(draw))
        for draw in combinations_with_replacement(range(4), 4)
    )
    possible_estimates = np.array([model.fit(resample).table().estimate[replicates.columns] for resample in frames])
    assert np.abs(replicates.to_numpy()[:, None] - possible_estimates).max(axis=2).min(axis=1).max() < 2e-3


def test_second_margin_bootstrap_se_matches_model_se_under_clayton():
    fit = make_model(copula="clayton").fit(simulate_two_outcomes(np.random.default_rng(7), 120))
    assert_allclose(
        fit.bootstrap(4000, "parametric", seed=1).se[["z: Intercept", "z: t"]], fit.margins[1].bse, rtol=0.035
    )


@pytest.mark.parametrize("method", ["subject", "parametric"])
def test_bootstrap_is_invariant_to_threads_and_pickling(method):
    fit = make_model(copula="t").fit(insert_missing_values(simulate_two_outcomes(np.random.default_rng(8), 90)))
    expected = fit.bootstrap(60, method, seed=1, threads=1)
    assert (
        pickle.loads(pickle.dumps(fit)).bootstrap(60, method, seed=1, threads=2).replicates.equals(expected.replicates)
    )
    assert pickle.loads(pickle.dumps(expected)).table().equals(expected.table())


def test_summary_html_escapes_user_text():
    frame = simulate_two_outcomes(np.random.default_rng(9), 20).rename(columns={"z": "<i>z", "x": "<b>x"})
    fit = lc.CopulaModel(lc.MixedModel("y ~ `<b>x` + (1 | id)"), lc.MixedModel("`<i>z` ~ 1 + (1 | id)")).fit(frame)
    html = fit.summary()._repr_html_()
    assert "&lt;b&gt;x" in html
    assert "<b>x" not in html
    assert "<i>z" not in html


@pytest.mark.parametrize(
    ("second_margin", "options", "pattern"),
    [
        (lc.MixedModel("z ~ 1 + (1 | site)"), {}, "subject"),
        (lc.MixedModel("z ~ 1 + (1 | id)", time="day"), {}, "time"),
        (lc.MixedModel("y ~ t + (1 | id)"), {}, "Both margins"),
        (lc.MixedModel("z ~ y + (1 | id)"), {}, "predictor"),
        ("z ~ 1", {}, "MixedModel"),
        (make_model().second, {"copula": "plackett"}, "gumbel"),
        (make_model().second, {"copula": "frank", "df": 3}, "df"),
        (make_model().second, {"copula": "t", "df": -1}, "df"),
        (make_model().second, {"rotation": 90}, "rotation"),
        (make_model().second, {"copula": "auto", "rotation": 90}, "every rotation"),
        (lc.VisitModel("z ~ 1", subject="id", time="day"), {}, "time"),
        (make_model().second, {"dependence": "y"}, "outcome"),
        (make_model().second, {"dependence": "1 + (1 | id)"}, "random"),
        (make_model().second, {"dependence": "z ~ t"}, "right side"),
        (make_model().second, {"scores": "conditional"}, "innovation"),
    ],
)
def test_invalid_specification_raises_model_error(second_margin, options, pattern):
    with pytest.raises(lc.ModelError, match=pattern):
        lc.CopulaModel(make_model().first, second_margin, **options)


def test_outcomes_without_paired_rows_raise_data_error():
    frame = simulate_two_outcomes(np.random.default_rng(10), 20)
    with pytest.raises(lc.DataError, match="0 rows have both y and z"):
        make_model().fit(frame.assign(y=frame.y.mask(frame.t < 3), z=frame.z.mask(frame.t >= 3)))
