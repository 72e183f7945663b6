"""Pickling of users' functions for worker processes."""

import io
import pickle
import sys
from annotationlib import Format, ForwardRef, get_annotations
from functools import reduce
from types import CodeType, FunctionType, LazyImportType
from typing import Any

import cloudpickle

from longcop._base.exceptions import ModelError
from longcop._base.messages import Option


def pickle_job(job: object) -> bytes:
    """Serialize `job` with cloudpickle. Raise a ModelError if it cannot be pickled."""
    try:
        _Pickler(buffer := io.BytesIO()).dump(job)
    except (pickle.PicklingError, TypeError, AttributeError, ImportError) as error:
        raise ModelError(
            t"The job cannot be pickled for other processes ({error}). "
            t"Pass {Option('threads', 1)} to run it in this process."
        ) from None
    return buffer.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """A cloudpickle pickler that also handles unresolved lazy imports and annotations that cannot be evaluated."""

    def reducer_override(self, obj: object) -> Any:
        # A ForwardRef, as in a dataclass field, would otherwise be pickled with all of its module's globals.
        if isinstance(obj, ForwardRef):
            return ForwardRef, (obj.__forward_arg__,)
        if isinstance(obj, FunctionType):
            try:
                is_pickled_by_reference = super().reducer_override(obj) is NotImplemented
            except Exception:
                is_pickled_by_reference, obj.__annotations__ = False, get_annotations(obj, format=Format.STRING)
            if not is_pickled_by_reference:
                _load_lazy_imports(obj.__globals__, _collect_names(obj.__code__))
        return super().reducer_override(obj)


def _collect_names(code: CodeType) -> set[str]:
    """Return the global and attribute names that `code` and its nested code objects use."""
    return {*code.co_names} | {
        *_collect_names(constant) for constant in code.co_consts if isinstance(constant, CodeType)
    }


def _load_lazy_imports(namespace: dict[str, Any], names: set[str]) -> None:
    """Resolve the lazy imports in `namespace` that `names` refers to."""
    for name in names:
        if isinstance(namespace.get(name), LazyImportType):
            namespace[name] = namespace[name].resolve()
    # A package's lazy submodule is imported only on attribute access.
    for package, *path in (module.split(".") for module in set(sys.lazy_modules)):
        if names.issuperset([package, *path]):
            reduce(lambda parent, name: getattr(parent, name, None), path, namespace.get(package))
