"""Splits any object into the content and components that determine its behaviour, identically in every process."""

import copyreg
import hashlib
import random
import re
import sys
from collections.abc import ItemsView, KeysView, ValuesView
from contextlib import suppress
from datetime import date
from decimal import Decimal
from enum import Enum
from functools import cached_property
from inspect import getattr_static
from types import CodeType, FunctionType, LazyImportType, MappingProxyType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from longcop._base.identity import Identifiable
from longcop._studies.bytecode import describe_code, find_references
from longcop._studies.user_code import is_library_module, is_library_namespace

SCALAR_TYPES = frozenset({type(None), bool, int, float, complex, str, bytes, date, Decimal})
"""Types whose `repr` fully determines their value."""

_PUBLIC_SUBMODULE = re.compile(r"longcop\.(?!_)\w+")
_RESOURCE_PACKAGES = frozenset(
    {"concurrent", "logging", "queue", "tempfile", "threading", "weakref"}
    | {"distributed", "ipykernel", "joblib", "loky", "numba", "tqdm"}
)
"""Packages whose instances hold per-process state, such as thread ids and start times, and no study settings."""
_GLOBAL_GENERATORS = (np.random.mtrand._rand, random._inst)
"""The global random generators, which each process reseeds. Every SciPy distribution refers to NumPy's."""


class Decomposition(NamedTuple):
    """An object's direct content, and its components by the suffix that accesses each, such as `.x` or `[0]`."""

    content: object
    components: dict[str, Any]


class ModuleView(NamedTuple):
    """The subset of a user's module that one function can access. `References` defines the two sets of names."""

    module: ModuleType
    attribute_names: frozenset[str]
    passed_names: frozenset[str]


def decompose(value: Any) -> Decomposition:
    """Return the decomposition of `value`, which must not be a set or dict, as those need a canonical order first."""
    value_type = type(value)
    if value_type in SCALAR_TYPES:
        return Decomposition(hex(value) if value_type is int else value, {})  # `repr` raises on very large integers.
    if value_type in (list, tuple):
        return Decomposition(value_type.__name__, {f"[{index}]": element for index, element in enumerate(value)})
    if value_type in (np.ndarray, np.memmap):
        return _decompose_array(value)
    match value:
        case FunctionType():
            return _decompose_function(value)
        case CodeType():
            return Decomposition(describe_code(value), {})
        case MethodType():
            return Decomposition("method", {".__func__": value.__func__, ".__self__": value.__self__})
        case staticmethod() | classmethod():
            return Decomposition(value_type.__name__, {".__func__": value.__func__})
        case property():
            return Decomposition("property", {".fget": value.fget, ".fset": value.fset})
        case type():
            return _decompose_class(value)
        case ModuleType():
            return _decompose_module(value)
        case ModuleView():
            return _decompose_module_view(value)
        case Identifiable():
            components = {f".{name}": component for name, component in sorted(value._get_identity().items())}
            return Decomposition("longcop", {".__class__": value_type, **components})
        case Enum():
            return Decomposition(value.name, {".__class__": value_type, ".value": value.value})
        case np.dtype():
            return Decomposition(repr(value), {})
        case pd.DataFrame() | pd.Series() | pd.Index() | pd.api.extensions.ExtensionArray():
            return _decompose_pandas(value)
        case MappingProxyType():
            return Decomposition("mappingproxy", {".copy()": dict(value)})
        case KeysView() | ValuesView() | ItemsView() | memoryview():
            return Decomposition("view", {".tolist()": list(value)})
    return _decompose_instance(value)


def _get_module_name(definition: object) -> str:
    """Return `definition.__module__`, or "builtins" if that is not a nonempty string.

    The `__module__` of an extension type may be a descriptor for its instances, as in Cython's function type.
    """
    name = getattr(definition, "__module__", None)
    return name if isinstance(name, str) and name else "builtins"


def _is_longcop_definition(definition: object) -> bool:
    return _get_module_name(definition).startswith("longcop.") and (
        not isinstance(definition, FunctionType) or is_library_namespace(definition.__globals__)
    )


def _get_public_name(definition: FunctionType | type) -> str:
    """Return the public import name of `definition`, which is stable across moves between private modules.

    A method gets its unqualified name, since the class that defines it may be private.
    """
    name = definition.__name__
    for module_name in sorted(filter(_PUBLIC_SUBMODULE.fullmatch, list(sys.modules))):
        namespace = vars(sys.modules[module_name])
        if name in namespace.get("__all__", ()) and namespace.get(name) is definition:
            return f"{module_name}.{name}"
    return f"longcop.{name}"


def _is_special_name(name: str) -> bool:
    return name.startswith("_") and name.endswith("_")


def _decompose_function(function: FunctionType) -> Decomposition:
    """Decompose a user's `function` into code, defaults and variables, and an importable library's into its name."""
    code, namespace = function.__code__, function.__globals__
    is_library, module_name = is_library_namespace(namespace), _get_module_name(function)
    if _is_longcop_definition(function) and "<locals>" not in function.__qualname__:
        return Decomposition(_get_public_name(function), {})
    is_importable = getattr(sys.modules.get(module_name), function.__qualname__, None) is function
    if is_library and is_importable and is_library_module(module_name):
        return Decomposition((module_name, function.__qualname__), {})
    variables = {}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The variable is unassigned.
            variables[name] = cell.cell_contents
    positional_names = reversed(code.co_varnames[: code.co_argcount])
    defaults = dict(zip(positional_names, reversed(function.__defaults__ or ()), strict=False))
    components = {f".{name}": value for name, value in (defaults | (function.__kwdefaults__ or {})).items()}
    components |= {f".{name}": value for name, value in vars(function).items() if not _is_special_name(name)}
    if is_library:  # This is a decorator's wrapper, whose closure may contain the user's function.
        components |= {f":{name}": value for name, value in variables.items()}
        return Decomposition((namespace["__name__"], code.co_qualname), components)

    references = find_references(code)
    attribute_names, passed_names = frozenset(references.attribute_names), frozenset(references.passed_names)
    for name, from_names, import_level in references.imports:
        if import_level or not is_library_module(name):
            with suppress(Exception):  # The function may never execute this statement.
                module = __import__(name, namespace, None, from_names or (), import_level)
                variables[".".join((name, *(from_names or ())))] = module
    for name in references.global_names & namespace.keys():
        with suppress(Exception):  # A lazy import may fail, and the function may never use it.
            value = namespace[name]
            variables[name] = value.resolve() if isinstance(value, LazyImportType) else value
    has_dynamic_lookup = not references.global_names.isdisjoint({"getattr", "vars"})
    for name, value in variables.items():
        components[f":{name}"] = (
            value if has_dynamic_lookup else _restrict_module(name, value, attribute_names, passed_names)
        )
    return Decomposition(describe_code(code), dict(sorted(components.items())))


def _restrict_module(name: str, value: Any, attribute_names: frozenset[str], passed_names: frozenset[str]) -> Any:
    """Return a `ModuleView` if `value` is a user's module that is used only for attribute access, or else `value`.

    An edit to a module attribute that the function never accesses must not invalidate a checkpoint.
    """
    if isinstance(value, ModuleType) and name not in passed_names and not is_library_namespace(vars(value)):
        return ModuleView(value, attribute_names, passed_names)
    return value


def _read_attributes(module: ModuleType, names: frozenset[str]) -> dict[str, Any]:
    attributes = {}
    for name in sorted(names):
        if not _is_special_name(name):
            with suppress(Exception):  # The name may be absent, or a lazy import that fails.
                attributes[name] = getattr(module, name)
    return attributes


def _decompose_module(module: ModuleType) -> Decomposition:
    if is_library_namespace(vars(module)):
        return Decomposition(module.__name__, {})
    # An import inside one of the package's functions adds a submodule to its attributes, so run those imports first.
    for value in _read_attributes(module, frozenset(vars(module))).values():
        if isinstance(value, FunctionType):
            _decompose_function(value)
    attributes = _read_attributes(module, frozenset(vars(module)))
    return Decomposition("module", {f".{name}": value for name, value in attributes.items()})


def _decompose_module_view(view: ModuleView) -> Decomposition:
    components = {
        f".{name}": _restrict_module(name, value, view.attribute_names, view.passed_names)
        for name, value in _read_attributes(view.module, view.attribute_names).items()
    }
    return Decomposition("module", components)


def _decompose_class(cls: type) -> Decomposition:
    if _is_longcop_definition(cls):
        return Decomposition(_get_public_name(cls), {})
    module_name = _get_module_name(cls)
    if is_library_module(module_name) and not _has_user_methods(cls):
        return Decomposition((module_name, cls.__qualname__), {})
    components: dict[str, Any] = {".__bases__": cls.__bases__, ".__class__": type(cls)}
    for name, member in sorted(vars(cls).items()):
        # The interpreter and metaclasses store source locations and caches under special names.
        is_method = callable(member) or isinstance(member, classmethod)
        if not _is_special_name(name) or (is_method and "annotate" not in name):
            components[f".{name}"] = member
    return Decomposition(cls.__name__, components)


def _has_user_methods(cls: type) -> bool:
    """Return whether `cls` has a method defined in user code and is absent from the module that it names.

    A class that a factory such as `type` or `ABCMeta` creates may have a library's module name.
    """
    return cls.__qualname__ not in vars(sys.modules.get(_get_module_name(cls), sys)) and any(
        isinstance(member, FunctionType) and not is_library_namespace(member.__globals__)
        for member in vars(cls).values()
    )


def _decompose_array(array: np.ndarray[Any, Any]) -> Decomposition:
    layout = repr(array.dtype), array.shape
    if array.dtype.names:  # The padding between fields is uninitialised.
        return Decomposition(layout, {f"[{name!r}]": array[name] for name in array.dtype.names})
    if array.dtype.hasobject:
        return Decomposition(layout, {".flat": array.ravel().tolist()})
    return Decomposition((layout, hashlib.sha256(np.asarray(array).ravel().view(np.uint8).data).digest()), {})


def _decompose_pandas(value: Any) -> Decomposition:
    """Decompose the pandas object `value` into its labels and arrays.

    Its pickle would depend on the block layout, which pandas changes as a side effect of reading.
    """
    components: dict[str, Any]
    match value:
        case pd.DataFrame():
            columns = [column.array for _, column in value.items()]
            components = {".index": value.index, ".columns": value.columns, ".arrays": columns, ".attrs": value.attrs}
        case pd.Series():
            components = {".index": value.index, ".name": value.name, ".array": value.array, ".attrs": value.attrs}
        case pd.Index():
            levels = [value.get_level_values(level).array for level in range(value.nlevels)]
            components = {".names": list(value.names), ".levels": levels}
        case pd.Categorical():
            components = {".codes": value.codes, ".categories": value.categories, ".ordered": value.ordered}
        case pd.arrays.DatetimeArray() | pd.arrays.PeriodArray():
            components = {".dtype": str(value.dtype), ".values": value.view("i8")}
        case _:
            # With missing values NumPy would round integers to floats.
            is_missing = np.asarray(value.isna())
            components = {".dtype": str(value.dtype), ".isna()": is_missing, ".values": np.asarray(value[~is_missing])}
    return Decomposition("pandas", components | {".__class__": type(value)})


def _decompose_polars(value: Any) -> Decomposition:
    """Decompose the Polars DataFrame or Series `value`, whose pickle would depend on the chunk layout."""
    if type(value).__name__ == "DataFrame":
        return Decomposition("polars", {".columns": value.get_columns()})
    values = value.to_list() if value.dtype.is_nested() else value.drop_nulls().to_numpy()
    return Decomposition((value.name, repr(value.dtype)), {".is_null()": value.is_null().to_numpy(), ".values": values})


def _decompose_instance(instance: Any) -> Decomposition:
    """Decompose `instance` through the pickle protocol, omitting per-process state and cached attributes."""
    cls = type(instance)
    package, is_library = _get_module_name(cls).partition(".")[0], is_library_module(_get_module_name(cls))
    components: dict[str, Any] = {".__class__": cls}
    if "__wrapped__" in getattr(instance, "__dict__", ()):  # The instance is a caching or compiling decorator.
        components[".__wrapped__"] = instance.__wrapped__
    if (is_library and package in _RESOURCE_PACKAGES) or any(instance is state for state in _GLOBAL_GENERATORS):
        return Decomposition("resource", components)
    if package == "polars" and cls.__name__ in ("DataFrame", "Series"):
        return _decompose_polars(instance)
    try:
        reducer: Any = copyreg.dispatch_table.get(cls)
        reduction = reducer(instance) if reducer else instance.__reduce_ex__(4)
    except Exception:
        # An unpicklable library object, such as a lock, file or connection, is identified by its type alone. An
        # instance of a user's class is also identified by its attributes.
        reduction = None, (), None if is_library else getattr(instance, "__dict__", None)
    if isinstance(reduction, str):
        return Decomposition((_get_module_name(instance), reduction), components)
    constructor, arguments, state, elements, items = (*reduction, None, None, None)[:5]
    components |= {
        ".__new__": constructor,
        ".__args__": set(instance) if isinstance(instance, set | frozenset) else arguments,
        ".__iter__()": list(elements or ()),
        ".items()": list(items or ()),
    }
    # A class with `__slots__` has a pair of dicts as its state.
    for index, part in enumerate(state if type(state) is tuple else [state]):
        if type(part) is dict and all(type(name) is str for name in part):
            components |= {f".{name}": part[name] for name in sorted(part) if not _is_runtime_attribute(cls, name)}
        elif part is not None:
            components[f".__state__[{index}]"] = part
    return Decomposition("instance", components)


def _is_runtime_attribute(cls: type, name: str) -> bool:
    return name in ("__doc__", "__module__", "__annotate__") or isinstance(
        getattr_static(cls, name, None), cached_property
    )
