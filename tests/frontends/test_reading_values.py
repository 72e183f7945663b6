"""Cells of a text file that could be read in more than one way."""

import numpy as np
import pandas as pd
import pytest

import longcop as lc


@pytest.fixture
def read_text(tmp_path):
    def read_text(text, **options):
        (tmp_path / "data.csv").write_text(text, "utf-8")
        return lc.read(tmp_path / "data.csv", **options)

    return read_text


def format_column(name, cells):
    return f"visit,{name}\n" + "".join(f"1,{cell}\n" for cell in cells)


@pytest.mark.parametrize("token", ["NA", "N/A", "null", "NULL"])
@pytest.mark.parametrize("name", ["region", "id"])
@pytest.mark.parametrize("leading_count", [0, 3000])
def test_missing_token_in_label_column_requires_option(read_text, token, name, leading_count):
    text = format_column(name, ["EU"] * leading_count + [token, "EU", ""])
    with pytest.raises(lc.DataError, match=f"'{name}' holds '{token}'.*types=.*missing="):
        read_text(text)
    assert read_text(text, types={name: "text"})[name].fillna("-").tolist()[-3:] == [token, "EU", "-"]
    assert read_text(text, missing=[token])[name].fillna("-").tolist()[-3:] == ["-", "EU", "-"]


def test_na_can_be_a_label_in_one_column_and_missing_in_another(read_text):
    text = "region,arm,y\nNA,NA,NA\nEU,drug,1.5\nEU,drug,2\n"
    frame = read_text(text, types={"region": "text"}, missing={"ARM": ["NA"]})
    assert frame.count().to_dict() == {"region": 3, "arm": 2, "y": 2}


def test_text_type_keeps_every_nonblank_cell(read_text):
    cells = ["NA", ".", "NaN", "#N/A", "007"]
    assert read_text(format_column("x", [*cells, " "]), types={"x": "text"}).x.dropna().tolist() == cells


@pytest.mark.parametrize(("separator", "note"), [(",", "seen"), (";", "two\nNA lines"), (" ", "seen")])
@pytest.mark.parametrize("types", [{}, {"region": "text"}])
def test_quotes_distinguish_a_label_na_from_a_missing_value(read_text, separator, note, types):
    text = f'"id"|"note"|"region"|"ill"|"y"\n1|"{note}"|NA|TRUE|2.5\n1|"seen"|"NA"|NA|NA\n1|NA|"EU"|FALSE|1e-04\n'
    frame = read_text(text.replace("|", separator), types=types)
    assert (frame.note[0], frame.region.fillna("-").tolist()) == (note, ["-", "NA", "EU"])
    assert frame.isna().sum().tolist() == [0, 1, 1, 1, 1]


@pytest.mark.parametrize(
    "text",
    ['"region","y"\n"NA","1"\n"EU","2"\n', '"region","y"\nNA,1\nEU,2\n', 'region,y\nNA,"1,5"\n' * 200 + "EU,2\n"],
    ids=["all quoted", "header quoted", "quoted of necessity"],
)
def test_uninformative_quotes_leave_na_ambiguous(read_text, text):
    with pytest.raises(lc.DataError, match="'region' holds 'NA'"):
        read_text(text)


@pytest.mark.parametrize("cells", [["1", "2"], ["007", "010"], ["TRUE", "FALSE"], ["2024-01-31", "2024-02-01"], []])
def test_na_is_missing_where_there_are_no_labels(read_text, cells):
    assert read_text(format_column("x", [*cells, "NA"])).x.isna().tolist() == [False] * len(cells) + [True]


@pytest.mark.parametrize("token", ["nil", "None", "-", "--", "\N{EN DASH}", "<0.5", "BLQ"])
def test_possible_zero_token_is_not_dropped(read_text, token):
    cells = [token, *np.arange(30) / 4]
    text = format_column("y", cells)
    assert read_text(text).y.tolist() == list(map(str, cells))
    with pytest.raises(lc.DataError, match=rf"'y' holds '{token}', which is not a number\.$"):
        read_text(text, types={"y": "number"})
    np.testing.assert_array_equal(read_text(text, missing=[token]).y, [np.nan, *cells[1:]])


def test_unknown_is_a_level_in_text_column(read_text):
    stages = ["1", "2", "3a", "4", "unknown"]
    assert read_text(format_column("stage", stages)).stage.tolist() == stages


@pytest.mark.parametrize("separator", "-/.")
def test_ambiguous_two_digit_year_requires_option(read_text, separator):
    text = format_column("day", ["24-01-15", "23-12-02 08:30"]).replace("-", separator)
    with pytest.raises(lc.DataError, match=r"'day' holds '24.01.15'.*yearfirst=True"):
        read_text(text)
    assert read_text(text, yearfirst=True).day.astype(str).tolist() == ["2024-01-15 00:00:00", "2023-12-02 08:30:00"]
    assert read_text(text, dayfirst=True).day.astype(str).tolist() == ["2015-01-24 00:00:00", "2002-12-23 08:30:00"]


def test_dayfirst_rejects_year_first_dates(read_text):
    text = format_column("day", ["99-01-15", "01-02-03"])
    with pytest.raises(lc.DataError, match="yearfirst=True"):
        read_text(text, dayfirst=True)
    assert read_text(text, yearfirst=True).day.astype(str).tolist() == ["1999-01-15", "2001-02-03"]


@pytest.mark.parametrize("cell", ["05MAR1998:07:45:10", "05MAR98:07:45:10", "5mar1998:7:45:10.0", "05mar1998 07:45:10"])
def test_sas_and_stata_datetimes_are_parsed(read_text, cell):
    assert read_text(format_column("seen", [cell])).seen[0] == pd.Timestamp("1998-03-05 07:45:10")


@pytest.mark.parametrize(
    "cells", [["-1:30:00", "06:00:00", "136:00:00"], ["-1 days +22:30:00", "0 days 06:00:00", "5 days 16:00:00"]]
)
def test_durations_are_parsed_as_timedeltas(read_text, cells):
    assert (read_text(format_column("elapsed", cells)).elapsed / pd.Timedelta(hours=1)).tolist() == [-1.5, 6, 136]


@pytest.mark.parametrize("litter_count", [2, 30])
@pytest.mark.parametrize("order", [["pup", "week"], ["week", "pup"]])
def test_ids_that_would_merge_as_numbers_stay_text(read_text, litter_count, order):
    pups = [
        f"{litter}.{pup}"
        for litter in range(litter_count)
        for pup in range(1, 11 if litter == 9 or litter_count == 2 else 7)
    ]
    frame = pd.DataFrame([(pup, week) for pup in pups for week in range(4)], columns=["pup", "week"]).sort_values(order)
    text = frame.assign(y=np.random.default_rng(0).normal(size=len(frame))).to_csv(index=False)
    model = lc.MixedModel("y ~ week + (1 | pup)")
    assert model.fit(read_text(text)).n_subjects == len(pups)
    assert model.fit(read_text(text, types={"pup": "id"})).n_subjects == len(pups)


def test_mixed_number_formats_and_decimal_ids_are_fitted(read_text):
    rows = [f"{i // 4}.5,{['2.5', '2.50', '3.0', '4'][i % 4]},{np.sin(i):.3f}\n" for i in range(40)]
    fit = lc.MixedModel("y ~ dose + (1 | pup)").fit(read_text("pup,dose,y\n" + "".join(rows)))
    assert (fit.n_subjects, list(fit.params.index)) == (10, ["Intercept", "dose"])
