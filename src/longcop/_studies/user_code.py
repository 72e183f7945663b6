"""Distinguishes the user's modules from installed libraries."""

import sys
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any


def is_library_namespace(namespace: Mapping[str, Any]) -> bool:
    """Return whether `namespace` is the globals of longcop, the standard library or a package in site-packages."""
    name = str(namespace.get("__name__"))
    if name == "__main__":
        return False
    location = namespace.get("__file__") or next(iter(namespace.get("__path__", ())), None)
    return _is_library(name.partition(".")[0], location)


def is_library_module(name: str) -> bool:
    """Return whether the module `name`, which need not be imported, is a library as in `is_library_namespace`."""
    package = name.partition(".")[0]
    if module := sys.modules.get(name) or sys.modules.get(package):
        return is_library_namespace(vars(module))
    if (spec := find_spec(package)) is None:
        return False
    location = spec.origin if spec.has_location else next(iter(spec.submodule_search_locations or ()), None)
    return _is_library(package, location)


@cache
def _is_library(package: str, location: str | None) -> bool:
    if package == "longcop":  # An editable installation is outside site-packages.
        return True
    if location is None:
        return package in sys.stdlib_module_names
    path = Path(location)
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts) or (
        package in sys.stdlib_module_names and path.resolve().is_relative_to(Path(sys.base_prefix).resolve())
    )
