"""The arguments of `conf_int` and `test`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support.designs import simulate_two_outcomes

import longcop as lc

FRAME = simulate_two_outcomes(np.random.default_rng(2), 30)
MODEL = lc.MixedModel("y ~ x + t + (1 | id)", time="t")
RESULTS = {
    "mixed": lambda: MODEL.fit(FRAME),
    "robust": lambda: MODEL.fit(FRAME).robust(),
    "bootstrap": lambda: MODEL.fit(FRAME).bootstrap(50, seed=1),
    "visit": lambda: lc.VisitModel("y ~ x", subject="id", time="t").fit(FRAME),
    "median": lambda: lc.MedianModel("y ~ x", subject="id", time="t").fit(FRAME),
    "joint": lambda: lc.CopulaModel(MODEL, lc.MixedModel("z ~ (1 | id)")).fit(FRAME),
}


@pytest.mark.parametrize("kind", RESULTS)
def test_conf_int_distinguishes_alpha_from_confidence_level(kind):
    result = RESULTS[kind]()
    assert_allclose(result.conf_int(alpha=0.1), result.conf_int(0.9))
    for method in (result.conf_int, result.table, result.summary):
        with pytest.raises(lc.ModelError, match=r"alpha=0\.05, pass level=0\.95"):
            method(0.05)
    with pytest.raises(lc.ModelError, match="not both"):
        result.conf_int(0.9, alpha=0.1)
    with pytest.raises(lc.ModelError, match="level="):
        result.conf_int(alpha=0.95)


@pytest.mark.parametrize(
    ("equation", "weights", "constant", "null_value"),
    [
        ("x = 2", [0, 1, 0], 0, 2),
        ("2 = x", [0, 1, 0], 0, 2),
        ("x = t + 0.5", [0, 1, -1], 0, 0.5),
        ("x - 2", [0, 1, 0], -2, 0),
        ("2 * x + t == -1e-1", [0, 2, 1], 0, -0.1),
    ],
)
def test_estimate_is_not_shifted_by_the_null_value(equation, weights, constant, null_value):
    fit = MODEL.fit(FRAME)
    result = fit.test(equation)
    row, estimate = result.contrasts.loc[equation], fit.params @ weights + constant
    se = np.sqrt(weights @ fit.cov_params() @ weights)
    assert_allclose([row.estimate, row.t], [estimate, (estimate - null_value) / se])
    assert_allclose([row.lower, row.upper], stats.t.interval(0.95, row.dof, estimate, se))
    assert_allclose([result.fvalue, result.pvalue], [row.t**2, row.p])


def test_row_labels_are_preserved():
    fit, weights = MODEL.fit(FRAME), pd.DataFrame({"t": [1, 4], "x": [0, 1]}, ["slope", "at the end"])
    assert fit.test(weights).contrasts.index.tolist() == ["slope", "at the end"]
    assert fit.test(weights.loc["slope"]).contrasts.estimate.to_dict() == {"slope": fit.params["t"]}
