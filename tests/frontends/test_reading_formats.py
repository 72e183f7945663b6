"""Workbooks, Parquet, and SAS, Stata and SPSS files."""

import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyreadstat
import pytest

import longcop as lc

HOURS = [-1.5, 0, 6, 24, 36.25, 200]
ODS_NAMESPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
)


def write_typed_file(frame, path, **options):
    if path.suffix == ".parquet":
        frame.to_parquet(path)
    else:
        getattr(pyreadstat, f"write_{path.suffix[1:].replace('xpt', 'xport')}")(frame, path, **options)
    return path


def write_xlsx(rows, path, number_format="General"):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    for cell in workbook.active["B"][1:]:
        cell.number_format = number_format
    workbook.save(path)
    return path


def write_ods(rows, path):
    """Write an OpenDocument sheet with the columns id and value. Each row is a list of its cells' XML attributes."""
    header = [f'office:value-type="string" office:string-value="{name}"' for name in ("id", "value")]
    body = "".join(
        f"<table:table-row>{''.join(f'<table:table-cell {cell}/>' for cell in row)}</table:table-row>"
        for row in [header, *rows]
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {ODS_NAMESPACES}><office:body><office:spreadsheet>"
            f'<table:table table:name="Visits">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return path


def to_hours(durations):
    return (durations / pd.Timedelta(hours=1)).tolist()


def test_missing_codes_apply_per_column_type(tmp_path):
    days = pd.to_datetime(["1900-01-01", "2024-01-31"])
    frame = pd.DataFrame({"y": np.array([-99.9, 1.5], "f4"), "day": days, "ill": [False, True]})
    frame.assign(site=pd.Categorical([1, 2])).to_parquet(tmp_path / "typed.parquet")
    pyreadstat.write_dta(frame[["y", "day"]], str(tmp_path / "typed.dta"))
    for name in ("typed.dta", "typed.parquet"):
        result = lc.read(tmp_path / name, missing=[-99.9, "1900-01-01", 0])
        assert result[["y", "day"]].isna().to_numpy().tolist() == [[True, True], [False, False]]
    assert (result.ill.tolist(), result.site.cat.categories.tolist()) == ([False, True], [1, 2])


def test_parquet_columns_are_cleaned_and_converted(tmp_path):
    frame = pd.DataFrame(
        {
            "id": [2**60, 2**60 + 1, -99, 5],
            "arm": pd.Categorical(["b ", "NA", "a", "b"], ["b", "a", "b ", "NA"], ordered=True),
            "dose": [1.125, 2, np.nan, 3],
            "day": [20240131, 20240201, 20240202, 20240203],
            "y": [Decimal("1.125"), Decimal("2.5"), None, Decimal(3)],
        }
    )
    frame.to_parquet(path := tmp_path / "typed.parquet")
    result = lc.read(path, missing=[-99], types={"dose": "text", "day": "date", "y": "number"})
    assert result.id.dropna().tolist() == [2**60, 2**60 + 1, 5]
    assert (result.arm.cat.categories.tolist(), result.arm.cat.codes.tolist()) == (["b", "a", "NA"], [0, 2, 1, 0])
    assert result.dose.dropna().tolist() == ["1.125", "2", "3"]
    assert result.day[1] == pd.Timestamp("2024-02-01")
    np.testing.assert_array_equal(result.y, [1.125, 2.5, np.nan, 3])


def test_typed_formats_apply_reader_options_and_checks(tmp_path):
    frame = pd.DataFrame({"smoke": [0, 1, -99], "sex": ["Male", "male", ""], "age": ["7.5", "8", "9"]})
    labels = {"smoke": {0: "no", 1: "yes", -99: "Refused"}}
    pyreadstat.write_dta(frame, path := tmp_path / "data.dta", variable_value_labels=labels)
    with pytest.warns(lc.LabelWarning, match="'Male' and 'male'"):
        result = lc.read(path, missing=[-99], types={"age": "number"})
    assert (result.smoke.cat.categories.tolist(), result.age.tolist()) == (["no", "yes"], [7.5, 8, 9])
    assert result.sex.isna().tolist() == [False, False, True]
    assert lc.read(path, columns=["smoke"], types={"smoke": "number"}).smoke.tolist() == [0, 1, -99]


@pytest.mark.parametrize("suffix", ["parquet", "dta", "sav", "xpt"])
def test_typed_formats_preserve_strings(tmp_path, suffix):
    labels = ["NA", "EU", "null", "NaN", ".", "N/A", "-", '"x"']
    path = write_typed_file(pd.DataFrame({"y": 1.0, "region": [*labels, " "]}), tmp_path / f"data.{suffix}")
    assert lc.read(path).region.fillna("blank").tolist() == [*labels, "blank"]
    assert lc.read(path, missing=["NA"]).region.isna().sum() == 2


def test_workbook_na_label_requires_option(tmp_path):
    path = write_xlsx([["region", "y"], ["EU", 1.5], ["NA", "NA"], ["EU", 4]], tmp_path / "data.xlsx")
    with pytest.raises(lc.DataError, match="'region' holds 'NA'"):
        lc.read(path)
    assert lc.read(path, types={"region": "text"}).count().to_dict() == {"region": 3, "y": 2}


@pytest.mark.parametrize(("dtype", "first_id"), [("int64", 10**17), ("int64", -(2**63)), ("uint64", 2**63 - 1)])
def test_long_parquet_integers_with_nulls_stay_exact(tmp_path, dtype, first_id):
    ids = [first_id, first_id + 1, None, first_id + 2]
    pyarrow.parquet.write_table(pa.table({"key": pa.array(ids, dtype), "y": [1, 2, None, 4]}), tmp_path / "a.parquet")
    frame = lc.read(tmp_path / "a.parquet")
    assert frame.key.dropna().tolist() == [first_id, first_id + 1, first_id + 2]
    assert frame.y.dtype == float


@pytest.mark.parametrize(
    ("suffix", "time_format", "units_per_hour"),
    [("xpt", "TIME8.", 3600), ("sav", "TIME8", 3600), ("sav", "DTIME11", 3600), ("dta", "%tcHH:MM:SS", 3.6e6)],
)
def test_elapsed_times_do_not_wrap(tmp_path, suffix, time_format, units_per_hour):
    frame = pd.DataFrame({"y": 1.0, "elapsed": np.array([np.nan, *HOURS]) * units_per_hour})
    path = write_typed_file(frame, tmp_path / f"data.{suffix}", variable_format={"elapsed": time_format})
    np.testing.assert_array_equal(to_hours(lc.read(path).elapsed), [np.nan, *HOURS])


def test_workbook_durations_do_not_wrap(tmp_path):
    rows = [["id", "elapsed"], *([1, hours / 24] for hours in HOURS)]
    assert to_hours(lc.read(write_xlsx(rows, tmp_path / "a.xlsx", "[h]:mm:ss")).elapsed) == HOURS
    # Under a time-of-day format, a value of 24 hours or more arrives as a date.
    with pytest.raises(lc.DataError, match=r"'elapsed' holds .* cannot be parsed"):
        lc.read(write_xlsx(rows, tmp_path / "a.xlsx", "h:mm"))
    durations = ["-PT01H30M00S", "PT00H00M00S", "PT06H00M00S", "PT24H00M00S", "PT36H15M00S", "PT200H00M00S"]
    subject = 'office:value-type="float" office:value="1"'
    rows = [[subject, f'office:value-type="time" office:time-value="{duration}"'] for duration in durations]
    assert to_hours(lc.read(write_ods(rows, tmp_path / "a.ods")).value) == HOURS


def test_ods_cells_merged_across_rows_raise_data_error(tmp_path):
    number = 'office:value-type="float" office:value="7"'
    rows = [[f'{number} table:number-rows-spanned="2"', number], ["", number]]
    with pytest.raises(lc.DataError, match="merged across rows"):
        lc.read(write_ods(rows, tmp_path / "a.ods"))


def test_workbook_numbers_in_text_columns_preserve_value_and_format(tmp_path):
    rows = [["dose", "y", "z"], [0.125, 1.234, 1.234], ["low", "1,5", 2.125], ["high", 2, 3], ["none", 7, 5]]
    frame = lc.read(write_xlsx([row[1:] for row in rows], tmp_path / "a.xlsx"))
    assert frame.to_dict("list") == {"y": [1.234, 1.5, 2, 7], "z": [1.234, 2.125, 3, 5]}
    frame = lc.read(write_xlsx([row[::2] for row in rows], tmp_path / "a.xlsx"))
    assert frame.to_dict("list") == {"dose": ["0.125", "low", "high", "none"], "z": [1.234, 2.125, 3, 5]}


def test_calamine_panic_is_a_data_error(tmp_path, monkeypatch):
    class PanicException(BaseException):
        pass

    class PanickingWorkbook:
        @staticmethod
        def from_filelike(stream):
            raise PanicException("index out of bounds")

    monkeypatch.setattr("longcop._io.tables.formats.CalamineWorkbook", PanickingWorkbook)
    with pytest.raises(lc.DataError, match=r"damaged.*index out of bounds"):
        lc.read(write_xlsx([["id"], [1]], tmp_path / "a.xlsx"))


@pytest.mark.parametrize("suffix", ["dta", "sav"])
@pytest.mark.parametrize(
    ("labels", "message", "levels"),
    [
        ({1: "Home", 2: "Clinic", 3: "Clinic"}, "3 as 'Clinic', but gives another code the same", ["Home", "Clinic"]),
        ({1: "Home", 2: "Clinic"}, "2 as 'Clinic', but gives 3 no label", ["Home", "Clinic", "3"]),
    ],
)
def test_inconsistent_value_labels_require_option(tmp_path, suffix, labels, message, levels):
    frame = pd.DataFrame({"y": 0.5, "setting": [1, 2, 3, 3, 1]})
    path = write_typed_file(frame, tmp_path / f"data.{suffix}", variable_value_labels={"setting": labels})
    with pytest.raises(lc.DataError, match=f"'setting' labels the code {message}"):
        lc.read(path)
    assert lc.read(path, types={"setting": "text"}).setting.cat.categories.tolist() == levels
    assert lc.read(path, types={"setting": "number"}).setting.tolist() == [1, 2, 3, 3, 1]
    assert lc.read(path, columns=["y"]).shape == (5, 1)


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_labelled_code_in_numeric_column_requires_option(tmp_path, suffix):
    frame = pd.DataFrame({"id": [999, 999, 5, 5], "y": [1.5, 999, 2.5, 7]})
    path = write_typed_file(
        frame, tmp_path / f"data.{suffix}", variable_value_labels={"y": {999: "Refused", 998: "Ill"}}
    )
    with pytest.raises(lc.DataError, match=r"'y' labels the code 999 as 'Refused'.*missing=\{'y': \[999\]\}"):
        lc.read(path)
    np.testing.assert_array_equal(lc.read(path, missing={"y": [999]}), frame.replace({"y": {999: np.nan}}))


@pytest.mark.parametrize("encoding", ["cp1252", "latin-1"])
def test_encoding_is_passed_to_pyreadstat(tmp_path, encoding):
    path = write_typed_file(pd.DataFrame({"y": [1.0], "town": ["Malm@"]}), tmp_path / "a.xpt")
    path.write_bytes(path.read_bytes().replace(b"Malm@", b"Malm\xf6"))
    with pytest.raises(lc.DataError, match="encoding="):
        lc.read(path)
    assert lc.read(path, encoding=encoding).town[0] == "Malm\xf6"


@pytest.mark.parametrize("version", [5, 8])
def test_truncated_or_multi_member_xport_raises_data_error(tmp_path, version):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=["a", "b", "c"])
    contents = (path := write_typed_file(frame, tmp_path / "a.xpt", file_format_version=version)).read_bytes()
    assert len(lc.read(path)) == 40
    # Only version 8 stores a row count, so only it detects truncation at a row and record boundary.
    for byte_count in [1, 24, 80, 160, *[240] * (version == 8)]:
        path.write_bytes(contents[:-byte_count])
        with pytest.raises(lc.DataError, match="truncated"):
            lc.read(path)
    path.write_bytes(contents + contents[240:])
    with pytest.raises(lc.DataError, match="more than one member"):
        lc.read(path)


@pytest.mark.parametrize("row_count", [0, 2])
def test_parquet_with_binary_and_nested_columns_keeps_shape(tmp_path, row_count):
    table = pa.table({"key": [b"\xff", b"\xfe"], "arm": ["a", "b"], "doses": [[1], [2, 3]], "y": [1.5, 2]})
    pyarrow.parquet.write_table(table[:row_count], tmp_path / "a.parquet")
    assert lc.read(tmp_path / "a.parquet").shape == (row_count, 4)
