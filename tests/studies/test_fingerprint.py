"""A fingerprint changes with code and captured values, and with nothing else."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support.designs import simulate_panel

import longcop as lc
from longcop._studies.fingerprint import compute_fingerprint

IMPORTS = """
import abc, collections, dataclasses, enum, functools, logging, random, re, sqlite3, threading, types, typing
import numpy as np, pandas as pd, polars as pl, longcop as lc
from scipy import stats
"""
MODEL = """
model = lc.MixedModel("y ~ t + (1 | id)")
design = lc.Schedule(12, [0, 1, 2])(seed=1)
parameters = {"Intercept": 1, "t": 2, "var(Intercept)": 1, "var(residual)": 1}
"""


def make_capturing_program(expression):
    return f"x = {expression}\nf = lambda: x"


# Each program defines `f`, and an edit changes the number that replaces `$`.
PROGRAMS = {
    "constant": "f = lambda y: y[y < $]",
    "nested code": "f = lambda y: sum(v for v in y if v in {'a', 'b', 'c', $})",
    "called method": "f = lambda y: y.method$()",
    "default": "def f(y, cutoff=$): return y < cutoff",
    "keyword default": "def f(y, *, cutoff=$): return y < cutoff",
    "closure": "f = (lambda cutoff: lambda y: y < cutoff)($)",
    "function attribute": "def f(): return f.cutoff\nf.cutoff = $",
    "recursive helpers": "def g(n): return h(n)\ndef h(n): return g(n - $)\nf = lambda: g(3)",
    "local class": "def f():\n class A:\n  cutoff = $\n return A",
    "cached helper": make_capturing_program("functools.cache(lambda: $)"),
    "vectorized helper": make_capturing_program("np.vectorize(lambda y: y * $)"),
    "library decorator": "@np.errstate(all='ignore')\ndef f(): return $",
    "dispatched helper": "f = functools.singledispatch(lambda y: 0)\nf.register(int, lambda y: $)",
    "partial": "f = functools.partial(np.round, decimals=$)",
    "renamed partial": "f = functools.update_wrapper(functools.partial(round, ndigits=$), round)",
    "partial with a lock": "f = functools.partial(print, threading.Lock(), sqlite3.connect(':memory:'), $)",
    "bound method": "class A:\n def fit(self): return self.cutoff\na = A()\na.cutoff = $\nf = a.fit",
    "callable object": "class A:\n def __call__(self): return $\nf = A()",
    "base class": "class A(abc.ABC):\n @property\n def cutoff(self): return $\nclass B(A): pass\nf = B()",
    "class method": "class A:\n @classmethod\n def fit(cls): return $\nf = lambda: A.fit()",
    "dataclass": "@dataclasses.dataclass(slots=True)\nclass A:\n cutoff: int = 0\nf = A($)",
    "named tuple": "class A(typing.NamedTuple):\n cutoff: int = $\nf = lambda: A()",
    "enum": "class A(enum.Enum):\n CUTOFF = $\nf = lambda: A.CUTOFF",
    "unpicklable object": "class A:\n def __reduce__(self): raise TypeError\nf = A()\nf.cutoff = $",
    "cycle": "x = [$]\nx.append(x)\nf = lambda: x",
    "deep list": "x = $\nfor _ in range(2000): x = [x]\nf = lambda: x",
    "long list": make_capturing_program("[[0]] * 500 + [[$]]"),
    "set": make_capturing_program("{'a', 'b', 'c', ('d', frozenset({'e', 'f', $}))}"),
    "dict from a set": make_capturing_program("{name: $ for name in {'a', 'b', 'c', 'd'}}"),
    "defaultdict": make_capturing_program("collections.defaultdict(int, cutoff=$)"),
    "mapping proxy": make_capturing_program("types.MappingProxyType({'cutoff': $})"),
    "namespace": make_capturing_program(
        "types.SimpleNamespace(cutoff=$, log=logging.getLogger('a'), event=threading.Event())"
    ),
    "pattern": make_capturing_program("re.compile('a$')"),
    "array": make_capturing_program("np.insert(np.zeros(5000), 2500, $)[::2]"),
    "scalar array": make_capturing_program("np.array($), np.empty((0, 2))"),
    "object array": make_capturing_program("np.array(['a', $], object)"),
    "date array": make_capturing_program("np.array([$], 'datetime64[D]')"),
    "masked array": make_capturing_program("np.ma.masked_equal([1, 2], $)"),
    "NumPy scalar": make_capturing_program("np.float32($)"),
    "generator": make_capturing_program("np.random.default_rng($)"),
    "global generators": make_capturing_program("np.random.normal, random.random, stats.norm, $"),
    "distribution": make_capturing_program("stats.t($)"),
    "pandas values": make_capturing_program(
        "pd.DataFrame({'a': ['u', None], 'b': pd.array([10**17 + $, None], 'Int64')})"
    ),
    "pandas index": make_capturing_program("pd.Series([0.5], pd.MultiIndex.from_tuples([('a', $)]))"),
    "pandas categories": make_capturing_program("pd.Series(pd.Categorical([0], [0, $]))"),
    "pandas dates": make_capturing_program("pd.Series(pd.date_range('2024-01-0$', periods=2, tz='UTC'))"),
    "polars": make_capturing_program("pl.DataFrame({'a': ['u', 'v'], 'b': [0, $]}), pl.Series([1])"),
    "polars nulls": make_capturing_program(
        "pl.Series([10**17 + $, None]), pl.Series([[1]]), pl.Series(['a'], dtype=pl.Categorical)"
    ),
    "Arrow column": make_capturing_program(
        "pd.Series([10**17 + $, None], dtype='int64[pyarrow]'), pd.period_range('2024', periods=2)"
    ),
    "model": "f = lc.MixedModel('y ~ bs(t, df=4$) + (1 | id)').fit",
    "serial structure": "f = lc.MixedModel('y ~ t', subject='id', time='t', serial=lc.serial.Brownian(origin=$)).fit",
    "copula": "f = lc.copulas.Clayton($).rvs",
    "simulation": MODEL + "f = model.simulation(design, parameters | {'t': $})",
    "schedule": MODEL + "f = model.simulation(lc.Schedule(1$, [0, 1, 2]), parameters)",
    "prepared": MODEL + "f = model.prepare(design.assign(t=design.t * $)).fit",
    "fit": MODEL + "f = model.fit(model.simulation(design, parameters)($)).simulate",
}


def fingerprint_program(program, number=1, filename="script.py"):
    namespace = {"__name__": "__main__", "__file__": filename}
    exec(compile(IMPORTS + program.replace("$", str(number)), filename, "exec"), namespace)
    return compute_fingerprint(namespace["f"])


@pytest.mark.parametrize("name", PROGRAMS)
def test_edit_changes_fingerprint_and_layout_does_not(name):
    program = PROGRAMS[name]
    expected = fingerprint_program(program)
    assert fingerprint_program(program.replace("\n", "\n\n# A comment.\n"), filename="moved.py") == expected
    assert not set(fingerprint_program(program, 2).values()) <= set(expected.values())


def test_fingerprint_is_independent_of_process_and_hash_seed():
    script = textwrap.dedent("""
        import hashlib
        from test_fingerprint import PROGRAMS, fingerprint_program
        for name, program in PROGRAMS.items():
            print(name, hashlib.sha256(repr(fingerprint_program(program)).encode()).hexdigest())
    """)
    search_path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    first_output, second_output = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed, "PYTHONPATH": search_path}
        ).splitlines()
        for seed in "12"
    )
    assert first_output == second_output


@pytest.mark.parametrize(
    ("original", "equivalent"),
    [
        ("def f(y): return y", "def f(y: Undefined) -> int:\n '''A docstring.'''\n return y"),
        ("def f(y):\n a = g(y)\n return a", "def f(y):\n b = g(y)\n return b"),
        ("import json\nf = lambda: json.loads('1')", "lazy import json\nf = lambda: json.loads('1')"),
        ("import json\nf = lambda: json.loads('1')", "json = __import__('json')\nf = lambda: json.loads('1')"),
        ("f = lambda: absent", "lazy import absent\nf = lambda: absent"),
        ("f = lambda: 1", "unrelated = 2\nf = lambda: 1"),
    ],
)
def test_equivalent_programs_have_equal_fingerprints(original, equivalent):
    assert fingerprint_program(original) == fingerprint_program(equivalent)


@pytest.mark.parametrize(
    ("program", "usage"),
    [
        ("class A:\n @functools.cached_property\n def x(self): return 1\nf = A()", "f.x"),
        ("class A: pass\nf = A()", "__import__('copy').deepcopy(f)"),
        ("f = functools.cache(lambda: 1)", "f()"),
        ("f = functools.singledispatch(lambda y: 1)", "f(1)"),
        ("f = stats.t(3)", "f.rvs(), f.mean(), f.cdf(1)"),
        ("f = pd.DataFrame({'a': [1.0]}).assign(b=2.0)", "f._consolidate_inplace(), f.loc[0]"),
    ],
)
def test_filled_cache_does_not_change_fingerprint(program, usage):
    assert fingerprint_program(program) == fingerprint_program(f"{program}\n{usage}")


@pytest.mark.filterwarnings("ignore::longcop.ConvergenceWarning")
@pytest.mark.parametrize(
    "model",
    [
        lc.MixedModel("y ~ bs(x, df=4) + C(g) + (1 | id)", time="t", serial="exponential"),
        lc.MedianModel("y ~ x", subject="id", time="t"),
        lc.VisitModel("y ~ x", subject="id", time="t"),
        lc.CopulaModel(lc.MixedModel("y ~ x + (1 | id)"), lc.MixedModel("z ~ x + (1 | id)"), dependence="g"),
    ],
    ids=lambda model: type(model).__name__,
)
def test_using_longcop_objects_does_not_change_fingerprint(model):
    frame = simulate_panel(np.random.default_rng(1), 60)
    frame["z"] = frame.y + np.random.default_rng(2).normal(size=len(frame))
    prepared = model.prepare(frame)
    expected = compute_fingerprint(prepared)
    fit = prepared.fit(frame)
    assert compute_fingerprint(prepared) == expected
    expected = compute_fingerprint(fit)
    fit.summary()
    assert compute_fingerprint(fit) == expected


@pytest.mark.parametrize("design", ["design", "lc.Schedule(12, [0, 1, 2])"])
def test_drawing_from_simulation_does_not_change_fingerprint(design):
    program = MODEL + f"f = model.simulation({design}, parameters)"
    assert fingerprint_program(program) == fingerprint_program(program + "\nf(1)")


@pytest.fixture
def write_helpers(tmp_path, monkeypatch):
    """Return a function that writes the user's package `helpers`, so that the next import reads it again."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "helpers").mkdir()

    def unload_helpers():
        for name in ("helpers", "helpers.limits"):
            sys.modules.pop(name, None)

    def write_files(cutoff=1, unused=1):
        unload_helpers()
        (tmp_path / "helpers" / "limits.py").write_text(f"CUTOFF = {cutoff}")
        (tmp_path / "helpers" / "__init__.py").write_text(
            f"def trim():\n from . import limits\n return limits.CUTOFF\ndef unused(): return {unused}"
        )

    yield write_files
    unload_helpers()


@pytest.mark.parametrize(
    ("program", "reaches_every_attribute"),
    [
        ("from helpers import trim as f", False),
        ("import helpers\nf = lambda: helpers.trim()", False),
        ("import helpers.limits\nf = lambda: helpers.limits.CUTOFF", False),
        ("lazy from helpers import trim\nf = lambda: trim()", False),
        ("def f():\n import helpers\n return helpers.trim()", False),
        ("def f():\n from helpers.limits import CUTOFF\n return CUTOFF", False),
        ("import helpers\nf = lambda name: getattr(helpers, name)()", True),
        ("import helpers\nf = lambda call: call(helpers)", True),
    ],
)
def test_fingerprint_covers_reachable_code_in_user_modules(write_helpers, program, reaches_every_attribute):
    write_helpers()
    expected = fingerprint_program(program)
    assert fingerprint_program(program) == expected
    write_helpers(cutoff=2)
    assert fingerprint_program(program) != expected
    write_helpers(unused=2)
    assert (fingerprint_program(program) != expected) == reaches_every_attribute


def test_import_that_fails_is_ignored(tmp_path, monkeypatch):
    (tmp_path / "windows_only.py").write_text("raise OSError")
    monkeypatch.syspath_prepend(tmp_path)
    assert fingerprint_program("lazy import windows_only as other\ndef f():\n import windows_only\n return other")


def test_library_functions_are_fingerprinted_by_name():
    assert [len(compute_fingerprint(function)) for function in (lc.study, textwrap.dedent, stats.trim_mean)] == [1] * 3
    assert compute_fingerprint(np.mean) != compute_fingerprint(np.median)


def test_fingerprint_ignores_private_module_paths_and_attributes(monkeypatch):
    frame = simulate_panel(np.random.default_rng(1), 30)
    model = lc.MixedModel("y ~ x + (1 | id)", time="t", serial="ar1")
    fit, prepared = model.fit(frame), model.prepare(frame)
    simulation = model.simulation(frame, {"Intercept": 0, "x": 1, "var(Intercept)": 1, "var(residual)": 1, "rho": 0.5})
    captured = [model.fit, fit.conf_int, prepared, simulation, lc.compare, lc.MixedModel]
    expected = compute_fingerprint(captured)
    for definition in (lc.MixedModel, lc.MixedResult, lc.Prepared, lc.Simulation, lc.compare, lc.MixedResult.conf_int):
        monkeypatch.setattr(definition, "__module__", "longcop._moved")
    for instance in (fit, prepared, simulation):
        vars(instance)["_new_attribute"] = 1
    assert compute_fingerprint(captured) == expected
    assert compute_fingerprint(model.prepare(frame.assign(x=frame.x + 1))) != compute_fingerprint(prepared)
    assert compute_fingerprint(model.fit(frame, "ml")) != compute_fingerprint(fit)
