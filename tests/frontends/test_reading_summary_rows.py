"""Detection of summary rows (totals, means and other statistics) from their values."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import longcop as lc

pytestmark = pytest.mark.filterwarnings("error")
MEASURES = ["week", "age", "y"]


def make_visits(subject_count=16, seed=0):
    rng, subject = np.random.default_rng(seed), np.repeat(np.arange(subject_count), 4)
    return pd.DataFrame(
        {
            "id": [f"S{number:02}" for number in subject],
            "arm": np.where(subject < subject_count / 2, "drug", "placebo"),
            "week": np.tile([0, 2, 6, 13], subject_count),
            "age": rng.integers(20, 80, subject_count)[subject],
            "y": rng.normal(70, 9, len(subject)).round(2),
        }
    )


VISITS = make_visits()


def make_summary_row(frame, statistic, digits=2, **labels):
    return pd.DataFrame([frame[MEASURES].agg(statistic).round(digits).to_dict() | labels])


@pytest.fixture
def read_rows(tmp_path):
    def read_rows(*parts, suffix="csv", **options):
        frame, path = pd.concat(parts, ignore_index=True).reindex(columns=parts[0].columns), tmp_path / f"a.{suffix}"
        getattr(frame, {"xlsx": "to_excel"}.get(suffix, f"to_{suffix}"))(path, index=False)
        return lc.read(path, **options)

    return read_rows


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("statistic", ["sum", "mean", "std", "sem"])
@pytest.mark.parametrize("labels", [{"id": "Insgesamt"}, {"id": "S99"}, {"arm": "Cohort (n=16)"}, {}], ids=str)
def test_summary_row_is_dropped_regardless_of_label(read_rows, suffix, statistic, labels):
    with pytest.warns(UserWarning, match="data row 65, holds statistics"):
        frame = read_rows(VISITS, make_summary_row(VISITS, statistic, **labels), suffix=suffix)
    assert_frame_equal(frame, VISITS, check_dtype=False)


def test_label_of_a_summary_row_does_not_change_column_types(read_rows):
    visits = VISITS.assign(id=VISITS.id.str[1:].astype(int), arm=pd.Timestamp("2024-05-06"))
    with pytest.warns(UserWarning, match="'All'"):
        frame = read_rows(visits.astype({"arm": str}), make_summary_row(VISITS, "sum", id="All", arm="All"))
    assert_frame_equal(frame[["id", "arm"]], visits[["id", "arm"]])


def test_several_statistics_and_means_by_arm_are_dropped(read_rows):
    by_arm = [make_summary_row(rows, "mean", id="Mean", arm=arm) for arm, rows in VISITS.groupby("arm")]
    overall = [make_summary_row(VISITS, statistic, id=statistic) for statistic in ("sum", "mean", "std")]
    for footer in (by_arm, overall):
        with pytest.warns(UserWarning, match="data row 65"):
            assert len(read_rows(VISITS, *footer)) == len(VISITS)


def test_total_of_unrounded_values_is_dropped(read_rows):
    with pytest.warns(UserWarning, match="'Total'"):
        assert len(read_rows(VISITS.round(1), make_summary_row(VISITS, "sum", 1, id="Total"))) == len(VISITS)


def test_total_of_a_large_table_is_dropped(read_rows):
    visits = make_visits(2000)
    with pytest.warns(UserWarning, match="'Total'"):
        assert len(read_rows(visits, make_summary_row(visits, "sum", id="Total"))) == len(visits)


@pytest.mark.parametrize(
    "footer",
    [
        [make_summary_row(VISITS, "mean", 0, id="Typical")],
        [make_summary_row(VISITS, "median", 0, id="Middle")],
        [make_summary_row(VISITS[4:], "sum", id="Outdated")],
        [make_summary_row(VISITS, "sum", id="Mixed", week=13)],
        [make_summary_row(VISITS, statistic, id=statistic) for statistic in ("min", "mean", "kurt")],
    ],
    ids=lambda footer: footer[0].id[0],
)
def test_ambiguous_summary_row_requires_footer_option(read_rows, footer):
    with pytest.raises(lc.DataError, match=f"'{footer[0].id[0]}' in data row 65.*footer={len(footer)} .*footer=0"):
        read_rows(VISITS, *footer)
    assert_frame_equal(read_rows(VISITS, *footer, footer=len(footer)), VISITS, check_dtype=False)
    assert len(read_rows(VISITS, *footer, footer=0)) == len(VISITS) + len(footer)


@pytest.mark.parametrize("statistic", ["sum", "mean"])
@pytest.mark.parametrize("key", ["id", "arm"])
def test_subtotals_raise_data_error(read_rows, statistic, key):
    parts = [part for _, rows in VISITS.groupby(key) for part in (rows, make_summary_row(rows, statistic, id="Block"))]
    with pytest.raises(lc.DataError, match="'Block', holds statistics of other rows"):
        read_rows(*parts)


def test_total_above_data_raises_data_error(read_rows):
    with pytest.raises(lc.DataError, match="Data row 1, 'Total'"):
        read_rows(VISITS[:0], make_summary_row(VISITS, "sum", id="Total"), VISITS)


@pytest.mark.parametrize("name", ["Sum", "Total", "Mean", "Max"])
@pytest.mark.parametrize("row_count", [61, 64])
def test_subject_named_like_a_statistic_is_data(read_rows, name, row_count):
    visits = VISITS.replace({"S15": name})[:row_count]
    assert_frame_equal(read_rows(visits), visits)


@pytest.mark.parametrize("first_id", [0, 1])
def test_row_numbers_are_not_statistics(read_rows, first_id):
    for row_count in (3, 1900):
        assert len(read_rows(pd.DataFrame({"id": np.arange(row_count) + first_id, "arm": "drug"}))) == row_count


def test_random_small_integer_tables_lose_no_rows(read_rows):
    rng, error_count = np.random.default_rng(0), 0
    for _ in range(100):
        frame = pd.DataFrame(rng.integers(0, 5, (rng.integers(3, 12), rng.integers(1, 4)))).add_prefix("x")
        try:
            assert len(read_rows(frame.assign(id=[f"S{i}" for i in frame.index]))) == len(frame)
        except lc.DataError:
            error_count += 1
    assert error_count <= 3
