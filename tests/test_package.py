"""The data sets, the command, importing, and the examples in the manual."""

import importlib
import inspect
import os
import pkgutil
import re
import subprocess
import sys
import tomllib
from importlib.resources import files
from pathlib import Path

import pytest
from support import saved

import longcop as lc

ROOT = Path(__file__).parents[1]


def run_python(*arguments, **environment):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, env=os.environ | environment)


def test_pbcseq_has_expected_size_and_notice():
    frame = lc.datasets.pbcseq()
    assert (len(frame), frame.id.nunique(), frame.chol.count()) == (1945, 312, 1124)
    assert "Mayo Clinic" in (files("longcop.datasets") / "pbcseq.NOTICE").read_text()


@pytest.mark.parametrize(
    ("identifier", "text"),
    [("MPL-2.0", "gitlab.com/libeigen/eigen"), ("BSD-3-Clause", "Wenzel Jakob"), ("BSL-1.0", "Boost Software License")],
)
def test_licence_files_cover_compiled_dependencies(identifier, text):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert identifier in project["license"].split(" AND ")
    assert any(text in path.read_text() for pattern in project["license-files"] for path in ROOT.glob(pattern))


def test_simulated_growth_fit_recovers_published_parameters():
    frame = lc.datasets.simulate_child_growth(40_000, lc.copulas.Gaussian(0.6), seed=1)
    terms = "female + breastfeeding + month + haemoglobin"
    fit = lc.CopulaModel(
        lc.MixedModel(f"height ~ {terms} + (1 | id)", time="month", serial="ar1"),
        lc.MixedModel(f"weight ~ {terms} + (1 + month || id)", serial="cs"),
    ).fit(frame)
    height, weight = fit.margins
    assert (abs(height.params - [55.097, -1.439, 0.114, 2.612, -0.395]) < 4 * height.bse).all()
    assert (abs(weight.params - [4495.871, -286.155, 59.229, 697.081, -90.555]) < 4 * weight.bse).all()
    assert list(height.variance) == pytest.approx([1.401**2, 1.706**2, 0.665], rel=0.05)
    shared_variance = 0.227 * 304.576**2
    assert list(weight.variance) == pytest.approx(
        [414.382**2 + shared_variance, 141.663**2, 304.576**2 - shared_variance, 0], rel=0.03
    )
    assert fit.copula.theta == pytest.approx(0.6, abs=0.01)
    assert frame.attrs["simulated"]


def test_cli_import_excludes_numerical_packages():
    process = run_python(
        "-c", "import sys, longcop._cli; print(sorted({'numpy', 'pandas', 'formulaic'} & set(sys.modules)))"
    )
    assert process.stdout.strip() == "[]"


def test_every_signature_can_be_inspected():
    """`help` and editors inspect signatures, which evaluates annotations that may exist only for type checkers."""
    signatures = []
    for module in pkgutil.walk_packages(lc.__path__, "longcop."):
        if not module.name.startswith(("longcop._core", "longcop._cpu", "longcop.__main__", "longcop.cython_special")):
            for definition in list(vars(importlib.import_module(module.name)).values()):
                if (
                    inspect.isclass(definition) or inspect.isfunction(definition)
                ) and definition.__module__ == module.name:
                    members = [definition, *vars(definition).values()]
                    signatures += [inspect.signature(member) for member in members if inspect.isfunction(member)]
    assert len(signatures) > 500


@pytest.mark.parametrize(
    ("package", "call", "expected_message"),
    [
        ("pyreadstat", "lc.read(path)", "extra 'stats'"),
        ("arviz", "lc.load(path).to_arviz()", "longcop[arviz]"),
    ],
)
def test_missing_optional_dependency_error_names_extra(package, call, expected_message, tmp_path):
    (tmp_path / "visits.sav").write_bytes(b"$FL2")
    path = (
        saved.FIXTURE_DIRECTORY / "version_1" / "mixed-posterior.longcop"
        if package == "arviz"
        else tmp_path / "visits.sav"
    )
    program = f"import sys, longcop as lc; sys.modules[{package!r}] = None; path = sys.argv[1]; {call}"
    assert expected_message in run_python("-c", program, path).stderr.splitlines()[-1]


def test_unavailable_instruction_set_is_rejected():
    assert "LONGCOP_LEVEL is 'v9'" in run_python("-c", "import longcop.copulas", LONGCOP_LEVEL="v9").stderr


def test_demo_ranks_five_copulas():
    process = run_python("-m", "longcop", "demo", "--replicates", "50")
    assert process.returncode == 0
    assert re.findall(r"^(gaussian|t|clayton|frank|gumbel) ", process.stdout, re.M) == [
        "frank",
        "t",
        "gaussian",
        "gumbel",
        "clayton",
    ]


def test_command_error_prints_one_line():
    process = run_python("-m", "longcop", "demo", "--replicates", "0")
    assert (process.returncode, len(process.stderr.splitlines())) == (1, 1)


class ApproximateNumber(str):
    """A numeric string that compares equal within one unit of its last digit."""

    def __eq__(self, other):
        return abs(float(other) - float(self)) < 1.5 * 10.0 ** -len(self.partition(".")[2])


def make_expected_token(token, page):
    """Return `token`, with a tolerance if `page` runs a sampler, because MCMC draws differ between processors."""
    return (
        ApproximateNumber(token)
        if ".sample(" in page.read_text("utf-8") and re.fullmatch(r"-?\d+\.\d+", token)
        else token
    )


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda path: path.name)
def test_documentation_examples_match_documented_output(page, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for code, expected_output in re.findall(
        r"```python\n(.*?)```(?:\s*```text\n(.*?)```)?", page.read_text("utf-8"), re.S
    ):
        exec(code, namespace)
        actual_output = capsys.readouterr().out
        assert not expected_output or actual_output.split() == [
            make_expected_token(token, page) for token in expected_output.split()
        ]
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)
    for link in re.findall(r"\]\((?!http)([^)#]+)", prose):
        assert (page.parent / link).exists()


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_examples_run_and_write_figure(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    process = run_python(str(script), "2", MPLBACKEND="agg")
    assert (process.returncode, process.stderr) == (0, "")
    assert process.stdout
    assert (tmp_path / script.name).with_suffix(".png").exists()
