import csv
import io
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from support import saved

import longcop as lc
from longcop._cli import main

ROOT = Path(__file__).parents[2]
FRAME = saved.simulate_visits()
FORMULA_A, FORMULA_B = "a ~ t + arm + (1 | id)", "log(b) ~ t + (1 | id)"
MEDIAN_COMMAND = "median data.csv 'b ~ age' --subject id --time t"
INJECTION_TEXT = "=1+1 <img src=x onerror=document.title=1></td> $_{$"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@pytest.fixture
def run_cli(tmp_path, monkeypatch, capsys):
    def run_cli(command_line):
        try:
            status = main(shlex.split(command_line))
        except SystemExit as system_exit:
            status = system_exit.code
        out, err = capsys.readouterr()
        output = json.loads(out, parse_constant=pytest.fail) if out and "--json" in command_line else None
        return SimpleNamespace(status=status, out=out, err=err, json=output)

    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("data.csv", index=False)
    return run_cli


def to_table_array(rows):
    return pd.DataFrame(rows).set_index("name").astype(float).to_numpy()


def test_mixed_command_matches_python_api(run_cli):
    result = run_cli(
        f"mixed data.csv '{FORMULA_A}' --time day --serial exponential --robust "
        "--bootstrap 30 --seed 4 --level 0.9 --json"
    )
    fit = lc.MixedModel(FORMULA_A, time="day", serial="exponential").fit(FRAME.astype({"arm": str}))
    assert (result.status, result.err) == (0, "")
    assert result.json["params"] == pytest.approx(fit.params.to_dict())
    assert [result.json[name] for name in ("version", "llf", "nobs", "n_dropped")] == pytest.approx([1, fit.llf, 94, 2])
    assert to_table_array(result.json["table"]) == pytest.approx(fit.table(0.9).to_numpy(), nan_ok=True)
    assert to_table_array(result.json["robust"]["table"]) == pytest.approx(fit.robust().table(0.9).to_numpy())
    assert to_table_array(result.json["bootstrap"]["table"]) == pytest.approx(
        fit.bootstrap(30, seed=4).table(0.9).to_numpy()
    )
    assert run_cli(f"mixed data.csv '{FORMULA_A}' --time day --serial exponential").out == f"{fit.summary()}\n"


def test_joint_and_median_commands_match_python_api(run_cli):
    output = run_cli(
        f"joint data.csv '{FORMULA_A}' '{FORMULA_B}' --time t --serial ar1 --serial cs --copula t --dependence t --json"
    ).json
    margins = lc.MixedModel(FORMULA_A, time="t", serial="ar1"), lc.MixedModel(FORMULA_B, time="t", serial="cs")
    fit = lc.CopulaModel(*margins, copula="t", dependence="t").fit(FRAME)
    assert (output["llf"], output["copula"]["df"]) == pytest.approx((fit.llf, fit.copula.df), rel=1e-4)
    assert output["margins"][1]["params"] == pytest.approx(fit.margins[1].params.to_dict())

    model = lc.MedianModel("b ~ age", subject="id", time="t", trend=lc.Spline(3, 0), errors="laplace")
    assert run_cli(f"{MEDIAN_COMMAND} --trend 0 --method l1 --json").json["objective"] == pytest.approx(
        model.fit(FRAME).objective
    )
    result = run_cli(f"{MEDIAN_COMMAND} --trend 0 --errors laplace --progress --json")
    assert result.json["params"] == pytest.approx(
        model.sample(FRAME, seed=result.json["seed"]).table()["mean"].to_dict()
    )
    assert "Sampling" in result.err


def test_output_model_round_trips_as_specification(run_cli, monkeypatch):
    model = {"formula": FORMULA_A, "time": "day", "serial": {"name": "iou", "alpha": 0.1, "origin": "2020-02-01"}}
    Path("spec.json").write_text(json.dumps(model | {"priors": {"t": {"name": "Normal", "mean": 9, "sd": 0.001}}}))
    first_output = run_cli("mixed data.csv --spec spec.json --method bayes --seed 1 --json").json
    assert first_output["params"]["t"] == pytest.approx(9, abs=0.01)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(first_output["model"]).encode())))
    assert run_cli("mixed data.csv --spec - --method bayes --seed 1 --json").json == first_output

    margins = {"first": {"formula": FORMULA_A}, "second": {"model": "visit", "formula": "b ~ 1", "subject": "id"}}
    Path("spec.json").write_text(json.dumps(margins | {"copula": "frank"}))
    output = run_cli("joint data.csv --spec spec.json --time t --copula gumbel --json").json
    assert (output["copula"]["name"], output["margins"][1]["kind"]) == ("gumbel", "visit")


@pytest.mark.parametrize("kind", ["mixed", "visit", "joint", "median", "mixed-posterior", "median-posterior"])
def test_predict_command_matches_loaded_result(run_cli, kind):
    path = saved.FIXTURE_DIRECTORY / "version_1" / f"{kind}.longcop"
    new_rows = saved.make_new_rows().iloc[[2]]  # By itself its id, "11", would be read as a number.
    new_rows.to_csv("new.csv", index=False)
    expected = lc.load(path).predict(new_rows)
    predictions = pd.read_csv(io.StringIO(run_cli(f"predict '{path}' new.csv").out))
    assert predictions.iloc[:, 2:].to_numpy() == pytest.approx(expected.to_numpy(), rel=1e-12)
    assert run_cli(f"predict '{path}' new.csv --json").json["table"][0]["id"] == "11"


def test_predict_matches_levels_across_text_formats(run_cli):
    row_index = np.arange(len(FRAME))
    levels = {"dose": pd.Categorical(row_index % 3 / 2), "ill": pd.Categorical(row_index % 2 == 0)}
    frame = FRAME.assign(**levels, cut=np.where(row_index % 5 > 2, "total", "partial "), y=np.sin(row_index))
    (fit := lc.MixedModel("y ~ dose + ill + cut + (1 | id)").fit(frame)).save("fit")
    expected = fit.predict(frame.iloc[[2, 3, 1]], True)["mean"].tolist()
    text = "cut,dose,ill\npartial,1.0,TRUE\ntotal,0.00,false\npartial,0.5,False\n"
    for csv_text in (text, text.replace(",", ";").replace(".", ",")):
        Path("new.csv").write_text(csv_text)
        predictions = pd.read_csv(io.StringIO(run_cli("predict fit new.csv --population").out))
        assert predictions["mean"].tolist() == pytest.approx(expected)


def test_predict_accepts_text_id_after_numeric_id_fit(run_cli):
    FRAME.astype({"id": int}).to_csv("data.csv", index=False)
    Path("new.csv").write_text("ID;t;arm\n3;1,5;drug\nnew;1,5;drug\n")
    assert (
        run_cli(f"mixed data.csv '{FORMULA_A}' --save fit").status
        == run_cli("predict fit new.csv --table out.csv").status
        == 0
    )
    fit, row = lc.load("fit"), pd.DataFrame({"id": [3], "t": 1.5, "arm": "drug"})
    expected = [fit.predict(row, population)["mean"][0] for population in (False, True)]
    assert pd.read_csv("out.csv")["mean"].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("command_line", "status", "pattern"),
    [
        ("", 2, "required: COMMAND"),
        (f"mixed data.csv '{FORMULA_A}' --tim t", 2, "unrecognized arguments: --tim"),
        (f"mixed absent.csv '{FORMULA_A}'", 1, "absent.csv: No such file"),
        ("mixed data.csv a ~ t", 1, "Put quotes around each"),
        ("mixed data.csv 'a ~ agee + (1 | id)'", 1, "no column 'agee'. Did you mean 'age'"),
        (f"mixed data.csv '{FORMULA_A}' --serial ar1", 1, "The 'ar1' structure needs the times. Pass them as --time."),
        ("mixed data.csv 'log(a) ~ (1 | id)'", 1, "Row [0-9]+ .subject"),
        (f"mixed data.csv '{FORMULA_A}' --table data.csv", 1, "would overwrite data.csv"),
        (f"mixed data.csv '{FORMULA_A}' --save absent/fit", 1, "absent/fit: The parent directory does not exist"),
        (f"mixed data.csv '{FORMULA_A}' --draws 50", 1, "need --method bayes"),
        (f"{MEDIAN_COMMAND} --method l1 --by arm", 1, "their setting 'by' is not applicable"),
        (f"mixed data.csv '{FORMULA_A}' --bootstrap 0", 1, "number of replicates"),
        ("mixed data.csv --spec data.csv", 1, "not valid JSON"),
        ("mixed data.csv --spec typo.json", 1, "no setting 'serail'"),
        ("median data.csv 'b ~ age' --time t", 1, "needs --subject"),
        ("mixed cases.csv 'a ~ arm + (1 | id)'", 1, "both 'placebo' and 'Placebo'.*--type 'arm=text'"),
        ("predict data.csv data.csv", 1, "not a saved longcop result"),
        (
            f"predict '{saved.FIXTURE_DIRECTORY}/version_1/median.longcop' data.csv --population",
            1,
            "takes no --population",
        ),
    ],
)
def test_error_prints_one_line_and_sets_exit_status(run_cli, command_line, status, pattern):
    Path("typo.json").write_text(json.dumps({"formula": FORMULA_A, "serail": "cs"}))
    Path("cases.csv").write_text(Path("data.csv").read_text().replace("drug", "Placebo"))
    result = run_cli(command_line)
    assert (result.status, result.out, len(result.err.splitlines())) == (status, "", 1)
    assert re.match(f"longcop: error: .*{pattern}", result.err)


@pytest.mark.filterwarnings("default::longcop.ConvergenceWarning")
def test_nonconvergence_exits_with_status_3(run_cli):
    result = run_cli(f"mixed data.csv '{FORMULA_A}' --method bayes --draws 10 --json")
    assert (result.status, result.json["converged"]) == (3, False)
    assert "did not converge" in result.json["warnings"][0]
    assert result.err.startswith("longcop: warning: ")


@pytest.mark.parametrize("command", ["", "mixed", "joint", "median", "predict", "demo"])
def test_help_does_not_import_numerical_packages(command):
    command_line = [sys.executable, "-X", "importtime", "-m", "longcop", *command.split(), "--help"]
    result = subprocess.run(command_line, capture_output=True, text=True, check=True)
    assert result.stdout.startswith(f"usage: longcop {command}")
    assert not re.search(r"numpy|pandas|pyarrow|_core_", result.stderr)


class ReportParser(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.sources, self.tags, self.text = [], set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href") or name.startswith("on")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def injection_report(run_cli):
    frame = FRAME.assign(arm=FRAME.arm.cat.rename_categories(["!", INJECTION_TEXT]), id="@" + FRAME.id)
    frame.rename(columns={"age": INJECTION_TEXT, "a": "<b>$a^$"}).to_csv("data.csv", index=False)
    formula = f"`<b>$a^$` ~ `{INJECTION_TEXT}` + arm + (1 | id)"
    assert run_cli(f"mixed data.csv '{formula}' --time t --report out.html --table out.csv --save fit").status == 0


def test_user_text_is_escaped_in_html_and_csv(run_cli, injection_report):
    report = ReportParser(Path("out.html").read_text("utf-8"))
    assert f"arm[T.{INJECTION_TEXT}]" in report.text
    assert len(report.sources) == 4
    assert all(source.startswith("data:image/png;base64,") for source in report.sources)
    assert not {"script", "link"} & report.tags
    assert [row[0] for row in csv.reader(Path("out.csv").read_text().splitlines())][1:3] == [
        "Intercept",
        f"'{INJECTION_TEXT}",
    ]
    assert run_cli("predict fit data.csv").out.splitlines()[1].startswith('"\'@00",0,')


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_report_renders_in_browser(injection_report, tmp_path):
    Path("frame.html").write_text(
        """<iframe src="out.html" onload="const page = this.contentDocument; document.title = JSON.stringify(
        [page.title.slice(0, 6), page.querySelectorAll('table').length, [...page.images].map(img => img.naturalWidth)])"
        ></iframe>"""
    )
    flags = ["--headless", "--no-sandbox", "--allow-file-access-from-files", f"--user-data-dir={tmp_path / 'profile'}"]
    offline_flags = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = [CHROMIUM, *flags, *offline_flags, "--dump-dom", (tmp_path / "frame.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert json.loads(re.search("<title>(.*)</title>", dom)[1]) == ["Linear", 2, [728] * 4]


@pytest.mark.parametrize(
    ("kind", "plot_count"), [("joint", 6), ("median", 1), ("median-posterior", 12), ("bootstrap", 0), ("study", 4)]
)
def test_report_has_expected_plots_and_table(kind, plot_count, tmp_path):
    lc.report(lc.load(saved.FIXTURE_DIRECTORY / "version_1" / f"{kind}.longcop"), tmp_path / "out.html")
    report = ReportParser((tmp_path / "out.html").read_text("utf-8"))
    assert (len(report.sources), "table" in report.tags) == (plot_count, True)


def test_documented_commands_succeed(run_cli):
    text = (ROOT / "docs/command-line.md").read_text("utf-8")
    lc.datasets.pbcseq().to_csv("visits.csv", index=False)
    for name, contents in re.findall(r"`([\w.]+)`[^`\n]*\n+```(?:json|text)\n(.*?)```", text, re.S):
        Path(name).write_text(contents)
    lines = re.findall(r"^longcop (.*)", text.replace("\\\n", ""), re.M)
    assert [run_cli(command_line).status for command_line in lines] == [0] * max(len(lines), 5)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R, with jsonlite")
def test_r_example_prints_expected_estimates():
    environment = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    # R would pass on its own library path, which may hold another libpython.
    command = [
        "Rscript",
        "-e",
        "Sys.unsetenv('LD_LIBRARY_PATH'); source(commandArgs(TRUE))",
        ROOT / "examples/from_r.R",
    ]
    stdout = subprocess.run(command, env=os.environ | environment, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert re.search(r"Intercept +3\.7\d+ ", stdout)
    assert re.search(r"^2 +21 +23 +5\.\d+ ", stdout, re.M)


def test_predict_does_not_treat_reformatted_id_as_new_subject(run_cli):
    assert run_cli(f"mixed data.csv --time t '{FORMULA_A}' --save text.fit").status == 0
    FRAME.astype({"id": int}).to_csv("data.csv", index=False)
    run_cli(f"mixed data.csv '{FORMULA_A}' --save numbers.fit")
    Path("new.csv").write_text("id,t,arm\n7,1,drug\n7.0,1,drug\n07,1,drug\n")
    assert "but '07' in the fit" in run_cli("predict text.fit new.csv").err
    assert len({row["mean"] for row in run_cli("predict numbers.fit new.csv --json").json["table"]}) == 1
    Path("new.csv").write_text("id\tt\tarms\n7\t1\tdrug\n")
    assert "'arms'" in run_cli("predict numbers.fit new.csv --separator tab").err


def test_help_lists_all_families_and_structures(run_cli):
    help_tokens = set(re.findall(r"\w+", run_cli("joint --help").out))
    assert {*lc.copulas.FAMILIES, *lc.serial._STRUCTURES_BY_NAME} <= help_tokens


@pytest.mark.parametrize(
    ("edit", "flags"),
    [
        (lambda text: text.replace("drug", "NA"), ["--type 'arm=text'", "--missing 'arm=NA'", "--missing 'NA'"]),
        (lambda text: re.sub(r"\b20(2\d-)", r"\1", text), ["--yearfirst"]),
        (lambda text: text + f"All,{FRAME.t.sum() + 9}" + "," * (FRAME.shape[1] - 2), ["--footer 1", "--footer 0"]),
    ],
    ids=["NA", "year first", "summary row"],
)
def test_flags_suggested_by_reading_error_resolve_it(run_cli, edit, flags):
    text = FRAME[["id", "t", *FRAME.columns.drop(["id", "t"])]].to_csv(index=False)
    Path("data.csv").write_text(edit(text))
    command_line = f"mixed data.csv '{FORMULA_A}' --time day"
    error = run_cli(command_line).err
    for flag in flags:
        assert flag in error
        assert "data.csv:" not in run_cli(f"{command_line} {flag}").err


def test_predict_reads_na_as_a_level_only_if_the_fit_has_it(run_cli):
    Path("new.csv").write_text("id,t,arm\n07,1,NA\n")
    run_cli(f"mixed data.csv '{FORMULA_A}' --save fit")
    assert "'arm' is missing" in run_cli("predict fit new.csv").err
    Path("data.csv").write_text(Path("data.csv").read_text().replace("drug", "NA"))
    run_cli(f"mixed data.csv '{FORMULA_A}' --type arm=text --save fit")
    assert run_cli("predict fit new.csv").status == 0


@pytest.mark.parametrize(
    "command_line", ["median data.csv 'b ~ age' --subject id --time t --method l1", "mixed data.csv --spec visit.json"]
)
def test_m_estimator_and_visit_model_accept_bootstrap(run_cli, command_line):
    Path("visit.json").write_text(json.dumps({"model": "visit", "formula": "b ~ age", "subject": "id", "time": "t"}))
    result = run_cli(f"{command_line} --bootstrap 30 --seed 1 --json")
    assert result.status == 0
    assert [row["name"] for row in result.json["bootstrap"]["table"]] == list(result.json["params"])
