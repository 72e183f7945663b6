"""Every public callable has a numpydoc docstring that matches its signature, and every example in one runs."""

import doctest
import inspect
from functools import cached_property

import pytest
from numpydoc.docscrape import NumpyDocString
from support.public_api import EXPORTS, list_public_callables

import longcop as lc

CALLABLES = {
    f"{item.__module__}.{item.__qualname__}": item
    for export in EXPORTS.values()
    for item in list_public_callables(export)
    if item.__name__ != "__init__"
}
PROPERTY_NAMES = {
    name
    for export in filter(inspect.isclass, EXPORTS.values())
    for name in dir(export)
    if isinstance(inspect.getattr_static(export, name), property | cached_property)
}
MODELS = [lc.MixedModel, lc.VisitModel, lc.CopulaModel, lc.MedianModel]


def list_documented_names(entries):
    return [name.strip().lstrip("*\\") for entry in entries for name in entry.name.split(",")]


def list_parameter_names(item):
    try:
        parameters = inspect.signature(item).parameters
    except ValueError:  # An exception class without a constructor of its own.
        return []
    return [name for name in parameters if name not in ("self", "cls") and not name.startswith("_")]


@pytest.mark.parametrize("name", CALLABLES)
def test_docstring_matches_signature(name):
    item = CALLABLES[name]
    sections = NumpyDocString(inspect.getdoc(item) or "")
    assert any(sections["Summary"])
    if inspect.isclass(item):
        # A result's fields are attributes, since users never construct one. Exceptions inherit their parameters.
        documented = list_documented_names(sections["Parameters"] + sections["Attributes"])
        assert issubclass(item, Exception) or set(list_parameter_names(item)) <= set(documented)
    elif list_parameter_names(item) or item.__name__ not in PROPERTY_NAMES:
        assert list_documented_names(sections["Parameters"]) == list_parameter_names(item)
        assert sections["Returns"] or sections["Yields"] or inspect.signature(item).return_annotation in (None, "None")


@pytest.mark.parametrize("model", MODELS)
def test_model_docstring_has_example(model):
    assert ">>>" in model.__doc__


@pytest.mark.parametrize("name", [name for name, item in CALLABLES.items() if ">>>" in (item.__doc__ or "")])
def test_docstring_example_runs(name):
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(CALLABLES[name]), {}, name, None, None)
    assert doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example).failed == 0
