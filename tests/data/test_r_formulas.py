"""Formula semantics match lme4. `tests/reference/formulas.R` wrote the expected values."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import longcop as lc

CASES = json.loads((Path(__file__).parents[1] / "reference" / "formulas.json").read_text())
# R drops the last aliased column of these, and longcop another, so only the fitted values agree.
REPARAMETERISED = ("sex:old", "years + I(years > 2):I(years - 2)")


@pytest.fixture(scope="module")
def frame(pbc):
    frame = pbc[pbc.id <= 60]
    copies = {"yield": "albumin", "class": "stage", "lambda": "years", "week.12": "protime", "day 1": "age"}
    return frame.assign(
        old=frame.age > 50,
        grade=pd.Categorical.from_codes(4 - frame.stage, ["severe", "marked", "mild", "slight"]),
        **{name: frame[source] for name, source in copies.items()},
        **{"day 12": frame.age + frame.years},
    )


def fit_terms(terms, frame):
    return lc.MixedModel(f"albumin ~ {terms} + (1 | id)").fit(frame)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["formula"])
def test_fit_matches_lme4(frame, case):
    fit = lc.MixedModel(case["formula"]).fit(frame, "ml")
    assert fit.llf == pytest.approx(case["llf"], abs=1e-5)
    assert len(fit.params) == len(case["coefficients"])
    if not any(f"~ {terms} +" in case["formula"] for terms in REPARAMETERISED):
        assert_allclose(np.sort(fit.params), np.sort(case["coefficients"]), rtol=1e-4, atol=1e-5)
    rows = fit.fittedvalues.index[:3]
    assert_allclose(fit.predict(frame.loc[rows])["mean"], fit.fittedvalues[rows])


@pytest.mark.parametrize(
    ("terms", "expected_names"),
    [
        ("old * years", ["old", "years", "old:years"]),
        ("old:years", ["old[False]:years", "old[True]:years"]),
        ("years + I(years > 2):I(years - 2)", ["years", "I(years > 2):I(years - 2)"]),
        ("relevel(sex, ref='m')", ["relevel(sex, ref='m')[T.f]"]),
        ("ns(years,2)", ["ns(years, 2)[1]", "ns(years, 2)[2]"]),
    ],
)
def test_formula_terms_determine_coefficient_names(frame, terms, expected_names):
    assert fit_terms(terms, frame).params.index.tolist() == ["Intercept", *expected_names]


@pytest.mark.parametrize(
    ("terms", "pattern"),
    [
        ("years + age-group", "no column 'group'"),
        ("years + (years - zz | id)", "no column 'zz'"),
        ("bs(years, knots=[2, 60])", "knot 60 is outside"),
        ("ns(years, knots=[2, 60])", "must lie strictly between"),
        ("relevel(sex, 'male')", "no level 'male'"),
        ("as.numeric(sex)", r"as.numeric\(factor\(sex\)\)"),
        ("ifelse(years > 2, chol, 0)", "'chol' is missing in"),
        ("I(chol %in% c(261, 302))", "'chol' is missing in"),
        ("chol + as.numeric(factor(day))", "some have no complete row"),
        ("offset(sex)", "must be numeric"),
        ("offset(log(years))", r"Row 0 .*offset\(log\(years\)\) must be finite"),
    ],
)
def test_invalid_terms_raise_data_error(frame, terms, pattern):
    with pytest.raises(lc.DataError, match=pattern):
        fit_terms(terms, frame)


def test_column_named_pi_is_not_replaced_by_the_constant(frame):
    frame = frame.assign(pi=frame.protime)
    assert fit_terms("log(pi)", frame).llf == fit_terms("log(protime)", frame).llf
    assert fit_terms("I(`pi` * age)", frame).llf == fit_terms("I(protime * age)", frame).llf
    with pytest.raises(lc.DataError, match=r"np\.pi"):
        fit_terms("I(pi * age)", frame)


def test_unicode_name_is_not_normalised(frame):
    name = "\N{MICRO SIGN}g"
    assert fit_terms(f"log({name})", frame.assign(**{name: frame.age})).llf == fit_terms("log(age)", frame).llf


def test_boolean_coding_of_the_fit_applies_to_numeric_new_data(frame):
    fit = fit_terms("old:years", frame)
    assert_allclose(fit.predict(frame.assign(old=frame.old.astype(int))), fit.predict(frame))
