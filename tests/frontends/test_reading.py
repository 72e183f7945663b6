import csv
import gzip
import re

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

import longcop as lc

REFERENCE_CSV = """id,day,arm,dose,weight
1,2021-03-05,placebo,0,1204.5
1,2021-03-19,placebo,10,
2,2021-04-02,drug A,20,987.25
3,2021-12-24,drug A,-5,1500
3,2022-01-07,,1200,0.125
"""
EXPECTED = pd.DataFrame(
    {
        "id": [1, 1, 2, 3, 3],
        "day": pd.to_datetime(["2021-03-05", "2021-03-19", "2021-04-02", "2021-12-24", "2022-01-07"]).as_unit("us"),
        "arm": ["placebo", "placebo", "drug A", "drug A", None],
        "dose": [0, 10, 20, -5, 1200],
        "weight": [1204.5, np.nan, 987.25, 1500, 0.125],
    }
)
HEADER, BODY = REFERENCE_CSV.split("\n", 1)


@pytest.fixture
def read_contents(tmp_path):
    def read_contents(contents, name="data.csv", **options):
        (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return lc.read(tmp_path / name, **options)

    return read_contents


def reformat_dates(date_format):
    return re.sub(r"\d{4}-\d\d-\d\d", lambda match: pd.Timestamp(match[0]).strftime(date_format), REFERENCE_CSV)


def to_semicolons(text):
    return text.replace(",", ";").replace(".", ",")


VARIANTS = {
    "clean": REFERENCE_CSV,
    "Windows": "\ufeff" + REFERENCE_CSV.replace("\n", "\r\n"),
    "old Mac": REFERENCE_CSV.replace("\n", "\r"),
    "no last newline": REFERENCE_CSV.strip(),
    "tabs": REFERENCE_CSV.replace(",", "\t"),
    "bars": REFERENCE_CSV.replace(",", " | "),
    "semicolons": REFERENCE_CSV.replace(",", ";"),
    "decimal commas": to_semicolons(REFERENCE_CSV),
    "grouped decimal commas": to_semicolons(REFERENCE_CSV).replace("1204", "1.204").replace("1200", "1.200"),
    "grouped by spaces": to_semicolons(REFERENCE_CSV).replace("1204", "1\N{NO-BREAK SPACE}204"),
    "grouped points": REFERENCE_CSV.replace("1204.5", '"1,204.5"').replace("1200", '"1,200"'),
    "quoted decimal commas": re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', REFERENCE_CSV),
    "Excel's hint": "sep=;\n" + to_semicolons(REFERENCE_CSV),
    "title": "Weights, by arm\n\n" + REFERENCE_CSV,
    "padded title": "Trial 7,,,,\nExported,2022-02-01,,,\n,,,,\n" + REFERENCE_CSV,
    "title as wide as the table": "a,b,c,d,e\n\n" + REFERENCE_CSV,
    "comments": "# Version 2\n# By the data office; checked\n" + REFERENCE_CSV,
    "empty rows": "\n\n" + REFERENCE_CSV.replace("\n2,", "\n\n,,,,\n  \n , ,\n2,") + ",,,,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in REFERENCE_CSV.splitlines()),
    "trailing separators": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "note below": REFERENCE_CSV + "\nSource: the data office\n",
    "padded note below": REFERENCE_CSV + "Source: the data office,,,,\n",
    "note repeated": REFERENCE_CSV + "Units: mg,,,,\n" * 2,
    "header repeated": REFERENCE_CSV.replace("\n2,", f"\n{HEADER}\n2,"),
    "stray spaces": REFERENCE_CSV.replace(",", " , ").replace("\n", " \n\N{NO-BREAK SPACE}"),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', REFERENCE_CSV).replace(",", ", "),
    "aligned": re.sub(",(?=[,\n])", ",.", REFERENCE_CSV).replace("drug A", '"drug A"').replace(",", "   "),
    "signs": REFERENCE_CSV.replace(",10,", ",+10,").replace("-5", "\N{MINUS SIGN}5").replace("1500", "1.5E+03"),
    **{
        f"missing as {word}": REFERENCE_CSV.replace("10,\n", f"10,{word}\n")
        for word in ("NA", ".", "n/a", "NULL", "#DIV/0!")
    },
    "missing label": REFERENCE_CSV.replace("07,,", "07, #N/A ,"),
    **{
        date_format: reformat_dates(date_format)
        for date_format in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%y")
    },
    **{
        date_format: reformat_dates(date_format)
        for date_format in ("%d%b%Y", "%d %B %Y", '"%b %d, %Y"', "%Y-%m-%dT00:00:00")
    },
}


@pytest.mark.parametrize("text", VARIANTS.values(), ids=VARIANTS)
def test_text_variants_read_as_the_reference_frame(read_contents, text):
    assert_frame_equal(read_contents(text), EXPECTED)
    assert_frame_equal(read_contents(text, columns=["weight", "arm"]), EXPECTED[["weight", "arm"]])


@pytest.mark.parametrize(
    ("text", "pattern", "options", "expected"),
    [
        (
            'x,y\n"1,234",1\n"5,678",2\n',
            "'1,234', which may have decimals or thousands",
            {"decimal": "."},
            [1234, 5678],
        ),
        ("x;y\n1.234;1\n5;2\n", "'1.234', which may", {"decimal": ","}, [1234, 5]),
        ("x,y\n01/02/2024,1\n", "day and month order is ambiguous", {"dayfirst": True}, [pd.Timestamp("2024-02-01")]),
        ("x,y\n1/13/24,1\n13/1/24,2\n", "conflicting day and month", {"types": {"x": "text"}}, ["1/13/24", "13/1/24"]),
        ("x,y\n2024-02-30,1\n", "'2024-02-30' cannot be parsed", {"missing": "2024-02-30", "columns": "y"}, [1]),
        ("x,y\n5 May 60,1\n", "century is ambiguous", {"types": {"x": "text"}}, ["5 May 60"]),
        ("a,b\nx,y\n1,2\n3,4\n", "Rows 1 and 2 could each be the header", {"header": 2}, [1, 3]),
        ("1,2\n3,4\n", "No row above the numbers names the columns", {"header": 1}, [3]),
        ("x,y\nM\xfcnchen,1\n".encode("cp1252"), "not utf-8 text", {"encoding": "cp1252"}, ["M\xfcnchen"]),
        ("x\ty\n1\t2\n".encode("utf-16"), "encoding=", {"encoding": "utf-16"}, [1]),
    ],
)
def test_ambiguous_file_raises_and_named_option_resolves_it(read_contents, text, pattern, options, expected):
    with pytest.raises(lc.DataError, match=f"data.csv: .*{pattern}"):
        read_contents(text)
    assert read_contents(text, **options).iloc[:, 0].tolist() == expected


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("", "It is empty"),
        (REFERENCE_CSV.replace("987.25", "987,25"), "Line 4 has 6 cells, but the header has 5"),
        (REFERENCE_CSV.replace("drug A,20", "20"), "Line 4 has 4 cells"),
        (REFERENCE_CSV.replace("987.25", '"987.25'), "Unclosed quote near"),
        (REFERENCE_CSV.replace("987.25", '"987.25').replace("\n", "\r"), "Unclosed quote near"),
        (REFERENCE_CSV.replace("1500", '"1500'), "Unclosed quote near"),
        ('id,arm,y\n1,"a",2\n2,"b,3\n3,"c",4\n', "Unclosed quote near"),
        (REFERENCE_CSV.replace("987.25", '"987,25"'), "mixes decimal marks"),
        (b"x,y\n" + b"a,1\n" * 9000 + b"\xfc,2\n", "not utf-8 text"),
        (bytes(range(128)), "not text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_malformed_file_is_rejected(read_contents, text, pattern):
    with pytest.raises(lc.DataError, match=pattern):
        read_contents(text)


@pytest.mark.parametrize(
    "ids", [["01", "1"], ["1.1", "1.10"], ["1e1", "10"], ["+1", "1"], ["9" * 20, "9" * 19 + "8"], ["1-2-03", "1-2-3"]]
)
@pytest.mark.parametrize("leading_count", [0, 3000])
def test_ids_stay_distinct(read_contents, ids, leading_count):
    frame = read_contents("id,y\n" + "7,0\n" * leading_count + "".join(f"{subject},1\n" for subject in ids))
    assert frame.id.tolist()[-2:] == ids


def test_codes_keep_their_zeros_and_digits(read_contents):
    frame = read_contents("site,code,done\n007,9007199254740993,TRUE\n010,,false\n")
    assert (frame.site.tolist(), frame.code[0], frame.done.tolist()) == (["007", "010"], 2**53 + 1, [True, False])
    assert read_contents("site,y\n007,1\n", types={"SITE": "number"}).site.tolist() == [7]
    assert read_contents("y,z\n-99.0,-99\n1,a\n", missing=[-99]).count().to_dict() == {"y": 1, "z": 1}


@pytest.mark.parametrize("convert_text", [str, to_semicolons])
@pytest.mark.parametrize("formula", ["bili ~ albumin + (1 | id)", "albumin ~ (1 | id)"])
def test_model_names_invalid_numeric_cell(read_contents, pbc, convert_text, formula):
    frame = pbc.astype({"albumin": object})
    frame.loc[1500, "albumin"] = "3o5"
    with pytest.raises(lc.DataError, match=r"Row 1500 .*'albumin'.*'3o5'"):
        lc.MixedModel(formula).fit(read_contents(convert_text(frame.to_csv(index=False))))


def test_labels_are_preserved(read_contents):
    frame = read_contents('arm,note,y\nNone,"two\nlines, here",1\n-,"say ""hi""",2\n', columns=["ARM", "note"])
    assert frame.to_dict("list") == {"ARM": ["None", "-"], "note": ["two\nlines, here", 'say "hi"']}
    for label_variant in ("m\xe2le", "M\xe2le.", "Ma\N{COMBINING CIRCUMFLEX ACCENT}le"):
        with pytest.warns(UserWarning, match="'sex' holds both"):
            read_contents(f"sex,y\nM\xe2le,1\n{label_variant},2\n")


def test_r_row_names_do_not_shift_the_columns(read_contents):
    assert read_contents('"x" "y"\n"1" 5 0.5\n"2" 6 NA\n')[["x", "y"]].fillna(0).to_numpy().tolist() == [
        [5, 0.5],
        [6, 0],
    ]


@pytest.mark.parametrize("seed", range(20))
def test_random_tables_round_trip(read_contents, seed):
    rng = np.random.default_rng(seed)
    n, (separator, decimal) = rng.integers(5, 400), [(",", "."), (";", ","), ("\t", ","), ("|", ".")][seed % 4]
    generators = [
        lambda: rng.normal(size=n) * 10.0 ** rng.integers(-20, 20),
        lambda: rng.integers(-5000, 5000, n),
        lambda: rng.choice(["a b", "c,d", "e;f", 'g"h', "\xe9"], n),
    ]
    frame = pd.DataFrame({f"v{i}": generators[i % 3]() for i in rng.permutation(rng.integers(2, 8))})
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]).item()
    assert_frame_equal(
        read_contents(frame.to_csv(sep=separator, decimal=decimal, index=False, quoting=quoting)),
        frame,
        check_exact=True,
    )


def test_gzip_parquet_and_xlsx_match_csv(read_contents, tmp_path):
    assert_frame_equal(read_contents(gzip.compress(REFERENCE_CSV.encode()), "data.csv.gz"), EXPECTED)
    assert_frame_equal(read_contents(EXPECTED.set_index("id").to_parquet(), "data.PARQUET"), EXPECTED)
    with pd.ExcelWriter(tmp_path / "book.xlsx") as workbook:
        EXPECTED.to_excel(workbook, sheet_name="Visits", index=False, startrow=3, startcol=1)
        workbook.sheets["Visits"]["A1"] = "A title"
        workbook.sheets["Visits"].merge_cells("B5:B6")
        pd.DataFrame({"id": ["01", 1], "z": 1.234}).to_excel(workbook, sheet_name="Typed", index=False)
        pd.DataFrame({"Read me": ["Weights are in grams."]}).to_excel(workbook, sheet_name="Notes", index=False)
    with pytest.raises(lc.DataError, match=r"\['Visits', 'Typed'\]. Name one"):
        lc.read(tmp_path / "book.xlsx")
    assert_frame_equal(lc.read(tmp_path / "book.xlsx", sheet="Visits"), EXPECTED)
    typed_frame = lc.read(tmp_path / "book.xlsx", columns=["id", "z"])
    assert typed_frame.to_dict("list") == {"id": ["01", "1"], "z": [1.234, 1.234]}


@pytest.mark.parametrize(("suffix", "writer"), [("dta", "dta"), ("sav", "sav"), ("xpt", "xport")])
def test_stata_spss_and_xport_match_csv(tmp_path, suffix, writer):
    labels = {} if suffix == "xpt" else {"variable_value_labels": {"sex": {1: "male", 2: "female"}}}
    path = tmp_path / f"data.{suffix}"
    getattr(pyreadstat, f"write_{writer}")(EXPECTED.assign(sex=[1, 1, 2, 2, 2]), path, **labels)
    frame = lc.read(path)
    assert_frame_equal(frame[["id", "day", "dose", "weight"]], EXPECTED.drop(columns="arm"), check_dtype=False)
    assert not labels or frame.sex.cat.categories.tolist() == ["male", "female"]


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "dta", "sas7bdat", "csv.gz"])
def test_invalid_file_extension_is_rejected(read_contents, suffix):
    with pytest.raises(lc.DataError, match=suffix):
        read_contents(REFERENCE_CSV, f"data.{suffix}")


@pytest.mark.parametrize("row_count", [3, 3000])
def test_point_after_decimal_commas_groups_thousands(read_contents, row_count):
    assert read_contents("y;z\n" + "5,5;5,5\n" * row_count + "1.234;1.234\n").iloc[-1].tolist() == [1234, 1234]
    with pytest.raises(lc.DataError, match="mixes decimal marks"):
        read_contents("id;y\n" + "1;5,5\n" * row_count + "1;2.5\n")


def test_last_row_with_only_an_id_is_not_a_note(read_contents):
    assert read_contents("id,y\nP 2,1.5\nP 3,2\nP 3 ,\n").id.tolist() == ["P 2", "P 3", "P 3"]


def test_ambiguous_columns_get_expected_types(read_contents):
    assert read_contents("dose,y\n" + "none,1\n10,2\n20,3\n" * 3).dose.tolist()[:3] == ["none", "10", "20"]
    assert read_contents("PatientID,y\n1.1,1\n1.10,2\n").PatientID.nunique() == 2
    assert read_contents("id;y\n1;-9,90\n2;1,5\n", missing=["-9,9"]).y.isna().tolist() == [True, False]
    assert read_contents("d,y\n20240131,1\n", types={"d": "date"}).d[0] == pd.Timestamp("2024-01-31")
    assert len(read_contents(f"\ufeff{REFERENCE_CSV}" * 2).select_dtypes("number").columns) == 3
