"""Annotations resolve at run time, and every type in the public interface is exported and documented."""

import inspect
import re
import typing
from pathlib import Path

import pytest
from support.public_api import EXPORTS, MODULES, list_public_callables

import longcop as lc


def list_classes(annotation):
    """Return the classes in an annotation, evaluating its aliases."""
    if isinstance(annotation, typing.TypeAliasType):
        return list_classes(annotation.__value__) if annotation.__module__.startswith("longcop") else []
    arguments = annotation if isinstance(annotation, list) else typing.get_args(annotation)
    return [annotation] * inspect.isclass(annotation) + [
        cls for argument in arguments for cls in list_classes(argument)
    ]


@pytest.mark.parametrize("name", EXPORTS)
def test_annotations_resolve_and_returned_types_are_exported(name):
    for function in list_public_callables(EXPORTS[name]):
        inspect.signature(function)
        classes = {key: list_classes(annotation) for key, annotation in typing.get_type_hints(function).items()}
        public_keys = [key for key in classes if not key.startswith("_")] if inspect.isclass(function) else ["return"]
        received = {cls for key in public_keys for cls in classes.get(key, [])}
        assert {cls for cls in received if cls.__module__.startswith("longcop")} <= set(EXPORTS.values())


def test_api_reference_covers_every_export():
    reference = (Path(__file__).parents[1] / "docs/api.rst").read_text()
    documented = re.findall(r"automodule:: (\S+)\n   :members:\n", reference)
    assert {module.__name__ for module in MODULES} <= set(documented)
    excluded = re.search(r":exclude-members: (.*)", reference)[1].split(", ")
    assert all(inspect.ismodule(getattr(lc, name)) for name in excluded)
