"""Typed records, which define the format of saved results, and their codec.

A record is a frozen dataclass whose field names are the JSON keys. Decoding checks each value against its annotation.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from types import NoneType, UnionType
from typing import Any, cast, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

from longcop._base.aliases import BoolArray, FloatArray, IndexArray
from longcop._base.exceptions import DataError

type NonFiniteArray = FloatArray
"""An array in which NaN and infinities are valid. They are rejected in a `FloatArray`."""
type Int32Array = NDArray[np.int32]

_DTYPES: dict[object, type] = {
    FloatArray: np.float64,
    NonFiniteArray: np.float64,
    IndexArray: np.intp,
    Int32Array: np.int32,
    BoolArray: np.bool_,
}


class Record:
    """Base of the records. Checks that need other fields or the rebuilt model use its methods."""

    _path = ""
    """The record's position in the file, such as `margins[0].estimates.`, which decoding sets."""

    def check_field(self, name: str, is_valid: object, expected: str) -> None:
        """Raise a DataError that names the field `name` and the `expected` value, unless `is_valid` is true."""
        if not is_valid:
            raise DataError(f"Field {self._path + name!r} is invalid; expected {expected}.")

    def check_shape(self, name: str, *shape: int | None) -> None:
        """Raise a DataError unless the array field `name` has `shape`, in which None matches any length.

        The core does not validate shapes, so they must be checked on loading.
        """
        actual = getattr(self, name).shape
        if len(actual) != len(shape) or any(
            expected_size not in (None, actual_size) for expected_size, actual_size in zip(shape, actual, strict=True)
        ):
            expected = str(shape).replace("None", "any")
            raise DataError(f"Field {self._path + name!r} has shape {actual}; expected {expected}.")


@dataclass(frozen=True)
class RawRecord:
    """A JSON object whose record type is not yet known, such as a result before its `kind` is read."""

    values: Mapping[str, Any]
    path: str = ""

    def decode[R: Record](self, record_type: type[R]) -> R:
        decoded = {}
        for record_field in fields(cast(Any, record_type)):
            if (name := record_field.name) not in self.values:
                raise DataError(f"Field {self.path + name!r} is missing.")
            decoded[name] = _decode_value(self.values[name], record_field.type, self.path + name)
        record = record_type(**decoded)
        vars(record)["_path"] = self.path
        return record


def encode_record(value: Any) -> Any:
    """Convert a record to JSON values and NumPy arrays."""
    match value:
        case RawRecord():
            return value.values
        case Record():
            return {item.name: encode_record(getattr(value, item.name)) for item in fields(cast(Any, value))}
        case list() | tuple():
            return [encode_record(element) for element in value]
    return value


def _decode_value(value: Any, annotation: Any, path: str) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation is Any:
        return value
    if annotation in _DTYPES:
        return _decode_array(value, annotation, path)
    if isinstance(annotation, UnionType):
        if type(value) in arguments:
            return value
        return _decode_value(value, next(member for member in arguments if member is not NoneType), path)
    if origin in (list, tuple):
        _check_type(value, list, path)
        element_types = arguments * len(value) if origin is list else arguments
        if len(value) != len(element_types):
            raise DataError(f"Field {path!r} has {len(value)} elements; expected {len(element_types)}.")
        pairs = zip(value, element_types, strict=True)
        return origin(_decode_value(*pair, f"{path}[{index}]") for index, pair in enumerate(pairs))
    if origin is None and issubclass(annotation, Record | RawRecord):
        _check_type(value, dict, path)
        raw = RawRecord(value, f"{path}.")
        return raw if annotation is RawRecord else raw.decode(annotation)
    _check_type(value, origin or annotation, path)
    return value


def _check_type(value: object, expected: type, path: str) -> None:
    if type(value) is not expected:
        raise DataError(f"Field {path!r} has type {type(value).__name__}; expected {expected.__name__}.")


def _decode_array(value: Any, alias: object, path: str) -> Any:
    _check_type(value, np.ndarray, path)
    dtype: np.dtype[Any] = np.dtype(_DTYPES[alias])
    if not np.can_cast(value.dtype, dtype, "same_kind"):
        raise DataError(f"Field {path!r} has dtype {value.dtype}; expected {dtype}.")
    if alias is FloatArray and not np.isfinite(value).all():
        raise DataError(f"Field {path!r} has values that are not finite.")
    return value.astype(dtype, copy=False)
