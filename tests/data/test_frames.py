"""Frames of any supported type give the reference fit, or an error that names the cause."""

import datetime
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support.designs import simulate_panel

import longcop as lc

REFERENCE_FRAME = simulate_panel(np.random.default_rng(1), subject_count=12, keep_probability=0.9)


def fit_model(frame, formula="y ~ x + g + C(t) + (1 | id)", **options):
    return lc.MixedModel(formula, **({"time": "t", "serial": "ar1"} | options)).fit(frame)


def to_polars(frame):
    return pl.DataFrame(frame.to_dict("list"))


@pytest.mark.parametrize(
    "convert",
    [
        to_polars,
        lambda frame: to_polars(frame).cast({"g": pl.Categorical, "id": pl.String}),
        lambda frame: to_polars(frame).cast({"g": pl.Enum(["unused", "a", "b"]), "t": pl.UInt8}),
        lambda frame: frame.sample(frac=1, random_state=1).set_axis([0] * len(frame)),
        lambda frame: frame.set_index(["id", "t"], drop=False),
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.astype(object),
        lambda frame: frame.assign(x=frame.x.map(Decimal)),
        lambda frame: frame.assign(
            g=pd.Categorical(frame.g, ["unused", "a", "b"]), id=pd.Categorical(frame.id, range(40)[::-1])
        ),
        lambda frame: frame.assign(id=frame.id + 2**62),
        lambda frame: frame.assign(id=frame.id / 4 - 1),
        lambda frame: frame.assign(id=["0" * i + "1" for i in frame.id]),
        lambda frame: frame.assign(id=[i if i % 2 else str(i + 1) for i in frame.id]),
        lambda frame: frame.assign(id=[uuid.UUID(int=i) for i in frame.id]),
        lambda frame: frame.assign(id=[(i % 2, i) for i in frame.id]),
        lambda frame: frame.assign(id=[datetime.date(2020, 1, i + 1) for i in frame.id]),
        lambda frame: frame.assign(id=pd.to_datetime(frame.id, unit="D")),
    ],
)
def test_fit_is_invariant_to_column_types(convert):
    pd.testing.assert_frame_equal(
        fit_model(convert(REFERENCE_FRAME)).table(), fit_model(REFERENCE_FRAME).table(), rtol=2e-3, atol=1e-5
    )


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        pd.DataFrame.convert_dtypes,
        lambda frame: to_polars(frame.astype(object).where(frame.notna(), None)),
    ],
)
@pytest.mark.parametrize("column", ["id", "t", "x", "g", "y"])
def test_missing_value_drops_only_its_row(column, convert):
    missing_mask = REFERENCE_FRAME.index.isin([0, 1, 2, 3, 4, 17])
    result = fit_model(
        convert(REFERENCE_FRAME.assign(**{column: REFERENCE_FRAME[column].mask(missing_mask)}, unused=np.nan))
    )
    assert (result.n_dropped, result.nobs, result.n_subjects) == (6, len(REFERENCE_FRAME) - 6, 11)
    assert result.llf == pytest.approx(fit_model(REFERENCE_FRAME[~missing_mask]).llf)


def test_blank_text_and_polars_nan_are_missing():
    assert fit_model(REFERENCE_FRAME.assign(g=REFERENCE_FRAME.g.mask(REFERENCE_FRAME.index == 5, " "))).n_dropped == 1
    assert (
        fit_model(to_polars(REFERENCE_FRAME.assign(x=REFERENCE_FRAME.x.mask(REFERENCE_FRAME.index == 5)))).n_dropped
        == 1
    )


def replace_cell(column, value):
    return REFERENCE_FRAME.assign(
        **{column: REFERENCE_FRAME[column].astype(object).mask(REFERENCE_FRAME.index == 7, value)}
    )


@pytest.mark.parametrize(
    ("frame", "formula", "pattern"),
    [
        (REFERENCE_FRAME, "y ~ X + (1 | id)", "no column 'X'. Did you mean 'x'"),
        (REFERENCE_FRAME.set_index("id"), "y ~ x + (1 | id)", "reset_index"),
        (pd.concat([REFERENCE_FRAME, REFERENCE_FRAME.x], axis=1), "y ~ x + (1 | id)", "more than one column"),
        (REFERENCE_FRAME.to_numpy(), "y ~ x + (1 | id)", "DataFrame"),
        (REFERENCE_FRAME[:0], "y ~ x + (1 | id)", "no rows"),
        (REFERENCE_FRAME[:2], "y ~ x + (1 | id)", "2 complete rows for 2 fixed"),
        (REFERENCE_FRAME.assign(x=np.nan), "y ~ x + (1 | id)", "'x' in"),
        (replace_cell("x", "1.o3"), "y ~ x + (1 | id)", r"Row 7 \(subject 1.*'x'.*'1.o3'"),
        (replace_cell("y", "<0.1"), "y ~ x + (1 | id)", "'y' must be numeric.*'<0.1'"),
        (replace_cell("t", "end"), "y ~ x + (1 | id)", "Row 7.*'t' must be numeric.*'end'"),
        (
            REFERENCE_FRAME.assign(x=REFERENCE_FRAME.x.astype(str).mask(REFERENCE_FRAME.index > 9, ".")),
            "y ~ x + (1 | id)",
            r"holds '\.'",
        ),
        (REFERENCE_FRAME, "y ~ I(x * (g != 'B')) + (1 | id)", "never 'B'"),
        (
            REFERENCE_FRAME.assign(t="2020-01-0" + (REFERENCE_FRAME.t + 1).astype(str)),
            "y ~ x + (1 | id)",
            "to_datetime",
        ),
        (REFERENCE_FRAME.astype({"x": str}), "y ~ x + (1 | id)", r"C\(x\).*stored as text"),
        (replace_cell("x", np.inf), "y ~ x + (1 | id)", "Row 7.*'x' must be finite"),
        (replace_cell("t", -np.inf), "y ~ x + (1 | id)", "Row 7.*'t' must be finite"),
        (REFERENCE_FRAME.assign(x=REFERENCE_FRAME.x * 1j), "y ~ x + (1 | id)", "complex"),
        (REFERENCE_FRAME, "y ~ log(t) + (1 | id)", r"log\(t\) must be finite"),
        (REFERENCE_FRAME, "sqrt(x) ~ t + (1 | id)", r"response sqrt\(x\) must be finite"),
        (REFERENCE_FRAME, "y ~ log(g) + (1 | id)", "'g' must be numeric"),
        (REFERENCE_FRAME, "y ~ C(g, levels=['a']) + (1 | id)", "'b', which is not among"),
        (REFERENCE_FRAME, "y ~ C(g, contr.treatment('c')) + (1 | id)", "cannot be coded"),
        (REFERENCE_FRAME.assign(y=REFERENCE_FRAME.y * 1e200), "y ~ x + (1 | id)", "'y'.*units"),
        (REFERENCE_FRAME.eval("w = 3 - x / 7"), "y ~ x + t + w + (1 | id)", "'w' is aliased.*'Intercept', 'x'\\."),
        (REFERENCE_FRAME.assign(g="a"), "y ~ g + (1 | id)", "g is 'a' in every"),
        (REFERENCE_FRAME, "y ~ x + (1 | id) + (x | id)", "random effect 'Intercept' is aliased"),
        (REFERENCE_FRAME.assign(y=4.1), "y ~ x + (1 | id)", "'y' is constant"),
        (REFERENCE_FRAME.eval("y = 1 + x"), "y ~ x + (1 | id)", "fitted exactly"),
        (REFERENCE_FRAME.eval("y = id ** 2"), "y ~ x + (1 | id)", "varies within subjects"),
        (REFERENCE_FRAME.assign(t=REFERENCE_FRAME.t.replace(2, 1)), "y ~ x + (1 | id)", r"subject \d+, time 1.*nugget"),
        (REFERENCE_FRAME.assign(t=REFERENCE_FRAME.t * 0.7), "y ~ x + (1 | id)", "whole-number.*exponential"),
        (simulate_panel(np.random.default_rng(1), 20_000), "y ~ C(id) + (1 | id)", "20,000 levels"),
        (simulate_panel(np.random.default_rng(1), 900), "y ~ C(id) * C(t) + (1 | id)", "4,500 columns"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_data_raise_data_error(frame, formula, pattern):
    with pytest.raises(lc.DataError, match=pattern):
        fit_model(frame, formula)


@pytest.mark.parametrize("options", [{"serial": None}, {"serial": "cs"}, {"serial": "exponential", "nugget": True}])
def test_tied_time_fit_is_invariant_to_row_order(options):
    tied_frame = REFERENCE_FRAME.assign(t=REFERENCE_FRAME.t.replace(2, 1))
    assert fit_model(tied_frame, **options).llf == pytest.approx(fit_model(tied_frame[::-1], **options).llf)


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ({"serial": "ar2"}, "toeplitz"),
        ({"time": None}, "time="),
        ({"subject": "g"}, "groups by 'id'"),
        ({"time": REFERENCE_FRAME.t}, "name of a column"),
        ({"serial": "cs", "nugget": True}, "no nugget"),
    ],
)
def test_invalid_options_raise_model_error(options, pattern):
    with pytest.raises(lc.ModelError, match=pattern):
        fit_model(REFERENCE_FRAME, **options)
