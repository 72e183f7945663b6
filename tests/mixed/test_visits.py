"""Per-visit regressions compared with `scipy.stats.linregress`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support.designs import simulate_panel

import longcop as lc

FRAME = simulate_panel(np.random.default_rng(1), 40, keep_probability=0.8).eval("age = 2 * t + 1")


def make_model(formula="y ~ age + x"):
    return lc.VisitModel(formula, subject="id", time="t")


@pytest.mark.parametrize("method", ["reml", "ml"])
def test_visit_estimates_match_linregress(method):
    fit, llf = make_model().fit(FRAME.sample(frac=1, random_state=1), method), 0
    for time, rows in FRAME.groupby("t"):
        regression, n = stats.linregress(rows.x, rows.y), len(rows)
        residuals = rows.y - regression.intercept - regression.slope * rows.x
        assert_allclose(
            fit.table().loc[f"x [t={time}]", ["estimate", "se", "p"]],
            [regression.slope, regression.stderr, regression.pvalue],
        )
        assert_allclose(fit.residuals()[rows.index], residuals, atol=1e-10)
        variance = fit.table().loc[f"sigma2 [t={time}]"]
        assert variance.estimate == pytest.approx(residuals @ residuals / (n if method == "ml" else n - 2))
        assert variance.upper == pytest.approx(residuals @ residuals / stats.chi2.ppf(0.025, n - 2))
        prediction = fit.predict(rows[:1].assign(x=0.0), "prediction").iloc[0]
        half_width = stats.t.ppf(0.975, n - 2) * np.sqrt(
            regression.intercept_stderr**2 + residuals @ residuals / (n - 2)
        )
        assert (prediction["mean"], prediction.upper) == pytest.approx(
            (regression.intercept, regression.intercept + half_width)
        )
        llf += stats.norm.logpdf(residuals, scale=residuals.std(ddof=0)).sum()
    assert (fit.n_params, fit.nobs, fit.n_subjects) == (15, len(FRAME), 40)
    assert "aliased at a visit: age" in str(fit.summary())
    assert method == "reml" or fit.llf == pytest.approx(llf)


def test_date_visits_match_numeric_visits():
    date_fit = make_model("y ~ x").fit(FRAME.assign(t=pd.Timestamp("2020-01-01") + pd.to_timedelta(FRAME.t, "D")))
    assert date_fit.params["x [t=2020-01-03]"] == make_model("y ~ x").fit(FRAME).params["x [t=2]"]


@pytest.mark.parametrize(
    ("call", "pattern"),
    [
        (lambda: make_model("y ~ x + (1 | id)"), "no random effects"),
        (lambda: make_model().fit(FRAME.assign(t=FRAME.x)), r"At t=-3.*1 rows.*scheduled visit"),
        (lambda: make_model().fit(FRAME.assign(y=FRAME.y.mask(FRAME.t == 1, 0))), "At t=1"),
        (lambda: make_model().fit(FRAME).predict(FRAME.assign(t=9)), "Row 0.*t is 9"),
        (lambda: make_model().fit(FRAME).predict(FRAME.assign(age=1)), "At t=1 the predictors differ"),
    ],
)
def test_invalid_model_or_data_raises_value_error(call, pattern):
    with pytest.raises(ValueError, match=pattern):
        call()
