"""A model in a directory of its own reaches storage, reports, studies and the command with no edit to them."""

import json
import sys
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal
from support import saved

import longcop as lc
from longcop import _models
from longcop._base.result import RESULT_CLASSES
from longcop._cli import main
from longcop._modeling.model import MODEL_CLASSES, decode_model

FRAME = lc.datasets.simulate_marker(30, seed=1)
SPECIFICATION = {"model": "ols", "formula": "y ~ t + arm", "subject": "id"}


def unload_plugin():
    for registry in (MODEL_CLASSES, RESULT_CLASSES):
        registry._classes.pop("ols", None)
    for name in [name for name in sys.modules if name.startswith("longcop._models.ols")]:
        del sys.modules[name]


@pytest.fixture(autouse=True)
def plugin_search_path(monkeypatch):
    monkeypatch.setattr(_models, "__path__", [*_models.__path__, str(Path(saved.__file__).with_name("plugin_models"))])
    yield
    unload_plugin()


def test_saved_result_loads_before_its_package_is_imported(tmp_path):
    fit = decode_model(SPECIFICATION).fit(FRAME)
    fit.save(tmp_path / "fit")
    unload_plugin()
    loaded = lc.load(tmp_path / "fit")
    assert_frame_equal(loaded.table(), fit.table())
    assert_frame_equal(loaded.anova(), fit.anova())


def test_report_includes_summary_and_plots(tmp_path):
    lc.report(decode_model(SPECIFICATION).fit(FRAME), tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text()
    assert "Least squares" in html
    assert html.count("<img") == 1


def test_study_reads_estimates_and_intervals():
    prepared = decode_model(SPECIFICATION).prepare(FRAME.drop(columns="y"))
    study = lc.study(
        lambda rng: 2 * FRAME.t.to_numpy() + rng.normal(size=len(FRAME)),
        {"ols": lambda y, rng: prepared.fit(y)},
        truth={"t": 2},
        replicates=200,
        seed=1,
        threads=1,
    )
    assert study.table()["coverage"].item() == pytest.approx(0.95, abs=0.04)


def test_command_fits_model(tmp_path, capsys):
    FRAME.to_csv(tmp_path / "data.csv", index=False)
    assert main(["ols", str(tmp_path / "data.csv"), "y ~ t + arm", "--subject", "id", "--json"]) == 0
    output = json.loads(capsys.readouterr().out)
    assert (output["kind"], output["model"]) == ("ols", SPECIFICATION | {"time": None})
    assert output["params"] == pytest.approx(decode_model(SPECIFICATION).fit(FRAME).params.to_dict())
