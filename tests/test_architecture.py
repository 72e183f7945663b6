"""Dependencies follow the layers and form no cycle. Lazy and type-checking imports count too."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

PYTHON_LAYERS = [
    {"_base", "_native", "_core", "_cpu"},
    {"serial", "priors", "copulas", "special", "cython_special"},
    {"_data"},
    {"_parallel"},
    {"_inference"},
    {"_modeling"},
    {"_models"},
    {"_studies"},
    {"_io"},
    {"arrays", "plot", "datasets"},
    {"_cli"},
    {"__init__", "__main__"},
]
"""A module imports only from its own layer and earlier ones."""
MODEL_DEPENDENCIES = {("visit", "mixed")}
"""The only pairs of model packages in which the first imports the second."""
MODEL_CLIENTS = {"longcop._cli.demo"}
"""The only front-end modules that import a model. The demo is an example analysis."""
CPP_LAYERS = [
    {"runtime"},
    {"math"},
    {"optimize"},
    {"mcmc"},
    {"resample"},
    {"prior"},
    {"panel"},
    {"covariance"},
    {"copula"},
    {"margin"},
    {"mixed", "median", "joint"},
    {"arrays"},
    {"longcop.hpp"},
]
"""A file includes only from its own directory and earlier layers."""


def find_layer_violations(graph, layers, get_component):
    """Return the edges of `graph` that lead to a later layer. `get_component` maps a node to its entry in `layers`."""
    ranks = {component: rank for rank, layer in enumerate(layers) for component in layer}
    return [
        (source, target)
        for source, targets in graph.items()
        for target in sorted(targets)
        if ranks[get_component(target)] > ranks[get_component(source)]
    ]


def get_python_component(module):
    return [*module.split("."), "__init__"][1]


def list_imports(path, modules):
    """Return the longcop modules that a file imports. `from package import module` counts as the module."""
    imported = set()
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import."
            submodules = {f"{node.module}.{alias.name}" for alias in node.names}
            imported |= {name if name in modules else node.module for name in submodules}
    return {name for name in imported if name.split(".")[0] == "longcop"}


@pytest.fixture(scope="module")
def import_graph():
    paths = [path for pattern in ("*.py", "*.pyi") for path in (ROOT / "src/longcop").rglob(pattern)]
    modules = {
        ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__"): path for path in paths
    }
    return {name: list_imports(path, modules) for name, path in modules.items()}


def test_python_imports_follow_layers(import_graph):
    assert find_layer_violations(import_graph, PYTHON_LAYERS, get_python_component) == []


def test_python_imports_have_no_cycle(import_graph):
    TopologicalSorter(import_graph).prepare()


def test_model_packages_are_independent(import_graph):
    def get_model_name(module):
        return module.split(".")[2] if module.startswith("longcop._models.") else None

    pairs = {
        (get_model_name(source), get_model_name(target)) for source in import_graph for target in import_graph[source]
    }
    assert {pair for pair in pairs if None not in pair and pair[0] != pair[1]} == MODEL_DEPENDENCIES


def test_front_ends_import_no_model(import_graph):
    clients = {
        source
        for source, targets in import_graph.items()
        if get_python_component(source) in ("_studies", "_io", "_cli")
        and any(target.startswith("longcop._models.") for target in targets)
    }
    assert clients == MODEL_CLIENTS


@pytest.fixture(scope="module")
def include_graph():
    root = ROOT / "cpp/longcop"
    return {
        path.relative_to(root).as_posix(): set(re.findall(r'#include "longcop/(.*)"', path.read_text("utf-8")))
        for path in root.rglob("*.[ch]pp")
    }


def get_cpp_component(path):
    return path.split("/")[0]


def test_cpp_includes_follow_layers(include_graph):
    assert find_layer_violations(include_graph, CPP_LAYERS, get_cpp_component) == []
    TopologicalSorter(include_graph).prepare()


def test_cpp_models_are_independent(include_graph):
    models = {"mixed", "median", "joint"}
    pairs = {
        (get_cpp_component(source), get_cpp_component(target))
        for source, targets in include_graph.items()
        for target in targets
    }
    assert {(source, target) for source, target in pairs if {source, target} <= models and source != target} == set()
