"""Ids that merge subjects, and blank cells that would drop rows."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support.designs import simulate_panel

import longcop as lc

FRAME = simulate_panel(np.random.default_rng(4), 24).assign(
    site=lambda frame: np.where(frame.id < 14, "east", "west"),
    number=lambda frame: frame.id % 14,
    age=lambda frame: 30 + frame.id * 7 % 29,
    g=lambda frame: np.where(frame.id % 3, "a", "b"),
)
REUSED_ID_FRAME = FRAME.drop(columns="id")
pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("frame", "time"),
    [
        (REUSED_ID_FRAME, "t"),
        (REUSED_ID_FRAME.sample(frac=1, random_state=1), "t"),
        (REUSED_ID_FRAME, None),
        (REUSED_ID_FRAME.assign(t=REUSED_ID_FRAME.t + REUSED_ID_FRAME.age / 100), "t"),
        (REUSED_ID_FRAME.assign(number=FRAME.id % 23, site=FRAME.id // 23), "t"),
    ],
    ids=["stacked", "shuffled", "no time", "no shared times", "one id"],
)
def test_reused_ids_warn_and_name_the_site(frame, time):
    with pytest.warns(lc.SubjectIdWarning, match="'number'.*'site'") as captured_warnings:
        lc.MixedModel("y ~ t + (1 | number)", time=time).fit(frame)
    assert captured_warnings[0].filename == __file__


def test_reused_ids_warn_without_a_site_column():
    with pytest.warns(lc.SubjectIdWarning, match="10 ids in 'number'"):
        lc.MedianModel("y ~ 1", subject="number", time="t").fit(REUSED_ID_FRAME[["number", "t", "y"]])


def test_repeated_time_error_advises_unique_ids_before_a_nugget():
    pattern = r"same 'number' and 't'.*ids unique.*duplicate.*nugget=True"
    with pytest.warns(lc.SubjectIdWarning), pytest.raises(lc.DataError, match=pattern):
        lc.MixedModel("y ~ t + (1 | number)", time="t", serial="ar1").fit(REUSED_ID_FRAME)


def test_valid_designs_do_not_warn():
    appended = pd.concat([FRAME[FRAME.t < 2], FRAME[FRAME.t >= 2]]).assign(late=lambda frame: frame.t >= 2)
    one_tie = pd.concat([FRAME, FRAME[:1].assign(y=0.5)])
    two_eyes = pd.concat([FRAME.assign(eye="left"), FRAME.assign(eye="right", y=FRAME.y + FRAME.x)])
    for frame in (appended, one_tie, two_eyes.assign(age=two_eyes.age // 3), FRAME.sort_values("t")):
        assert lc.MixedModel("y ~ t + (1 | id)", time="t").fit(frame).n_subjects == 24
    assert lc.MixedModel("y ~ t + (0 + site | number)", time="t").fit(REUSED_ID_FRAME).n_subjects == 14


@pytest.mark.parametrize("column", ["id", "age", "g"])
def test_value_only_in_first_rows_raises_data_error(column):
    frame, model = FRAME.assign(**{column: FRAME[column].where(FRAME.t == 0)}), lc.MixedModel("y ~ age + g + (1 | id)")
    with pytest.raises(lc.DataError, match=f"'{column}' has a value in only one row.*96 rows.*ffill"):
        model.fit(frame)
    assert model.fit(frame.ffill()).llf == pytest.approx(model.fit(FRAME).llf)


def test_outcome_without_id_warns():
    with pytest.warns(lc.SubjectIdWarning, match="2 rows with an outcome have no 'id'"):
        fit = lc.MixedModel("y ~ t + (1 | id)").fit(FRAME.assign(id=FRAME.id.mask(FRAME.index < 2)))
    assert fit.n_dropped == 2


@pytest.mark.parametrize("text_type", [pa.string(), pa.large_string(), pa.dictionary(pa.int8(), pa.string())])
def test_blank_arrow_text_is_missing(text_type):
    labels = pa.array(FRAME.g.mask(FRAME.id < 2, " ").tolist()).cast(text_type)
    fit = lc.MixedModel("y ~ g + (1 | id)").fit(FRAME.assign(g=pd.arrays.ArrowExtensionArray(labels)))
    assert (fit.n_subjects, len(fit.params)) == (22, 2)


def test_arrow_column_fit_matches_numpy_column_fit():
    frame = FRAME.assign(
        g=pd.Categorical(FRAME.g, ["b", "a"]),
        id=FRAME.id + 10**17,
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(FRAME.t, "D"),
        old=FRAME.age > 40,
    )
    table = pa.Table.from_pandas(frame)
    table = table.set_column(table.column_names.index("y"), "y", pa.array([np.nan, *frame.y[1:]]))
    model = lc.MixedModel("y ~ g + day + old + (1 | id)")
    pd.testing.assert_frame_equal(
        model.fit(table.to_pandas(types_mapper=pd.ArrowDtype)).table(), model.fit(frame[1:]).table()
    )


@pytest.mark.parametrize(("cell", "pattern"), [("<0.5", "censored"), ("BLQ", "censored"), ("nil", "such as 0")])
def test_text_in_numeric_column_error_warns_of_bias(cell, pattern):
    with pytest.raises(lc.DataError, match=f"'{cell}'.*{pattern}.*biases"):
        lc.MixedModel("y ~ t + (1 | id)").fit(FRAME.assign(y=FRAME.y.astype(str).mask(FRAME.index == 7, cell)))
