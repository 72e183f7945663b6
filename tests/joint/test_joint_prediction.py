"""Conditional predictions and joint probabilities, compared with dense normal theory and the bootstrap."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats
from support.joint_reference import (
    MIXED_MARGINS,
    VISIT_MARGINS,
    compute_moments,
    get_margin_parameters,
    simulate_joint_data,
)

import longcop as lc

FRAME = simulate_joint_data(1)
NEW_ROWS = pd.DataFrame(
    {"id": [4, 4, 4, 99], "t": [0, 3, 5, 2], "x": 0.3, "g": "b", "y": [1, -2, 0, 4], "z": [0, 1, -3, 2]}
)


def compute_conditional_mean_and_sd(fit, margin_index, row, use_history, sign):
    earlier_rows = FRAME[(FRAME.id == row.id) & (FRAME.t < row.t) & use_history].dropna(subset="yz"[margin_index])
    rows = {name: np.append(earlier_rows[name], row[name]).astype(float) for name in "tx"}
    mean, covariance = compute_moments(rows, get_margin_parameters(fit.margins[margin_index]))
    weights = np.linalg.solve(covariance[:-1, :-1], covariance[:-1, -1])
    return mean[-1] + weights @ (sign**margin_index * earlier_rows["yz"[margin_index]] - mean[:-1]), np.sqrt(
        covariance[-1, -1] - weights @ covariance[:-1, -1]
    )


@pytest.mark.parametrize("margins", [MIXED_MARGINS, VISIT_MARGINS], ids=["mixed", "visits"])
@pytest.mark.parametrize(("scores", "population"), [("marginal", False), ("innovation", False), ("innovation", True)])
@pytest.mark.parametrize(("family", "rotation"), [("t", 0), ("clayton", 90), ("gumbel", 180)])
def test_predictions_match_integrated_joint_density(margins, scores, population, family, rotation):
    sign = -1 if rotation == 90 else 1
    model = lc.CopulaModel(*margins, copula=family, rotation=rotation, dependence="g", scores=scores)
    fit, z = model.fit(FRAME.assign(z=sign * FRAME.z)), np.linspace(-9, 9, 6001)
    copula = type(fit.copula)._from_parameters(fit.copula.theta[1], rotation, fit.copula.df)
    for target_index in (0, 1):
        actual = fit.predict(NEW_ROWS.drop(columns="yz"[target_index]), population=population, level=0.9)
        probabilities = fit.probability(
            NEW_ROWS, below={"y": NEW_ROWS.y}, above={"z": NEW_ROWS.z}, population=population
        )
        for label, row in NEW_ROWS.iterrows():
            margin_moments = [
                compute_conditional_mean_and_sd(fit, i, row, scores == "innovation" and not population, sign)
                for i in (0, 1)
            ]
            normal_scores = [(row[name] - mean) / sd for name, (mean, sd) in zip("yz", margin_moments, strict=True)]
            density = np.exp(
                copula.logpdf_scores(*((z, normal_scores[1]), (normal_scores[0], z))[target_index])
            ) * stats.norm.pdf(z)
            y, cdf = (
                margin_moments[target_index][0] + margin_moments[target_index][1] * z,
                integrate.cumulative_trapezoid(density, z, initial=0),
            )
            mean = np.trapezoid(y * density, z)
            expected = mean, np.sqrt(np.trapezoid((y - mean) ** 2 * density, z)), *np.interp([0.5, 0.05, 0.95], cdf, y)
            assert_allclose(actual.loc[label], expected, atol=1e-3)
            u, v = special.ndtr(normal_scores)
            assert_allclose(probabilities.loc[label], [u - copula.cdf(u, v), u * (1 - v)], atol=1e-7)


@pytest.mark.parametrize("options", [{"copula": "clayton"}, {"copula": "t"}], ids=str)
def test_joint_centile_se_matches_bootstrap_se(options):
    fit = lc.CopulaModel(*MIXED_MARGINS, **options).fit(simulate_joint_data(2, 500))
    actual = fit.probability(below={"y": 0.05, "z": 0.05}, quantiles=True).iloc[0]
    replicates = fit.bootstrap(500, seed=1).replicates
    bootstrap_probabilities = [
        type(fit.copula)._from_parameters(row.theta, 0, row.get("df")).cdf(0.05, 0.05)
        for _, row in replicates.iterrows()
    ]
    assert list(actual[:2]) == pytest.approx([fit.copula.cdf(0.05, 0.05), 0.0025])
    assert_allclose(
        actual[2:], [np.std(bootstrap_probabilities), *np.quantile(bootstrap_probabilities, [0.025, 0.975])], rtol=0.12
    )


def test_prediction_transforms_conditioning_outcome():
    log_model = lc.CopulaModel(lc.MixedModel("log(y) ~ x + (1 | id)", time="t", serial="exponential"), MIXED_MARGINS[1])
    actual = log_model.fit(FRAME.eval("y = exp(y)")).predict(NEW_ROWS.eval("y = exp(y)"))
    assert_allclose(actual, lc.CopulaModel(*MIXED_MARGINS).fit(FRAME).predict(NEW_ROWS, "z"), atol=1e-5)


@pytest.mark.parametrize(
    ("call", "pattern"),
    [
        (lambda fit: fit.predict(NEW_ROWS, "w"), r"\['y', 'z'\]"),
        (lambda fit: fit.predict(NEW_ROWS.drop(columns="y"), "z"), "need y"),
        (lambda fit: fit.predict(NEW_ROWS.assign(y=[1, None, 1, 1])), "Row 1.*missing"),
        (lambda fit: fit.probability(below={"y": 1}), "predictors"),
        (lambda fit: fit.probability(NEW_ROWS), "map outcomes"),
        (lambda fit: fit.probability(NEW_ROWS, below={"y": NEW_ROWS.y[::-1]}), "index"),
        (lambda fit: fit.probability(below={"y": 5}, quantiles=True), "fifth centile"),
        (lambda fit: fit.probability(NEW_ROWS, below={"y": [1, 2]}), "each row"),
    ],
)
def test_invalid_prediction_arguments_raise_value_error(call, pattern):
    with pytest.raises(ValueError, match=pattern):
        call(lc.CopulaModel(*MIXED_MARGINS).fit(FRAME))
