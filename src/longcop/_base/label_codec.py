"""Type-preserving encoding of labels, columns and indexes as JSON values and NumPy arrays."""

import datetime
import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

from longcop._base.aliases import AnyIndex
from longcop._base.exceptions import DataError


def _encode_time_zone(zone: Any) -> str | None:
    try:
        return zone and str(pd.DatetimeTZDtype(tz=str(zone)).tz)
    except KeyError, TypeError, ValueError:
        raise DataError(
            f"The time zone {zone} has no name, so it cannot be saved. Convert to a named time zone, and refit."
        ) from None


# (type, tag, encoder, decoder) for each type that JSON lacks. The first match is used, so subclasses precede bases.
_TAGGED_CODECS: list[tuple[Any, str, Callable[[Any], Any], Callable[[Any], Any]]] = [
    (float, "float", str, float),
    (
        datetime.datetime | np.datetime64,
        "datetime",
        lambda label: [pd.Timestamp(label).isoformat(), _encode_time_zone(pd.Timestamp(label).tz)],
        lambda encoded: pd.Timestamp(encoded[0]).tz_convert(encoded[1]) if encoded[1] else pd.Timestamp(encoded[0]),
    ),
    (datetime.date, "date", datetime.date.isoformat, datetime.date.fromisoformat),
    (datetime.time, "time", datetime.time.isoformat, datetime.time.fromisoformat),
    (datetime.timedelta | np.timedelta64, "duration", lambda label: pd.Timedelta(label).isoformat(), pd.Timedelta),
    (Decimal, "decimal", str, Decimal),
    (UUID, "uuid", str, UUID),
    (bytes, "bytes", bytes.hex, bytes.fromhex),
    (
        tuple,
        "tuple",
        lambda label: [encode_label(part) for part in label],
        lambda encoded: tuple(map(decode_label, encoded)),
    ),
    (
        pd.Interval,
        "interval",
        lambda label: [encode_label(label.left), encode_label(label.right), label.closed],
        lambda encoded: pd.Interval(*map(decode_label, encoded)),
    ),
    (
        pd.Period,
        "period",
        lambda label: [label.ordinal, label.freqstr],
        lambda encoded: pd.Period(ordinal=encoded[0], freq=encoded[1]),
    ),
]
_DECODERS = {tag: decode for _, tag, _, decode in _TAGGED_CODECS}


def encode_label(value: Any) -> Any:
    """Return `value` as a JSON scalar, or as `{tag: encoded}` if JSON lacks its type."""
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    for label_type, tag, encode, _ in _TAGGED_CODECS:
        if isinstance(value, label_type):
            return {tag: encode(value)}
    raise DataError(
        f"The label {value!r:.60} is a {type(value).__name__}, which cannot be saved. Use text, numbers or dates."
    )


def decode_label(value: Any) -> Any:
    if not isinstance(value, dict | list):
        return value
    if len(value) != 1 or isinstance(value, list) or (tag := next(iter(value))) not in _DECODERS:
        raise DataError(f"{value!r:.60} is not a label.")
    return _DECODERS[tag](value[tag])


def encode_values(values: Any) -> Any:
    """Encode a NumPy array or a pandas extension array, preserving its dtype."""
    if isinstance(values.dtype, np.dtype) and values.dtype != object:
        return np.asarray(values)
    if isinstance(values.dtype, pd.DatetimeTZDtype):
        return {"utc": pd.DatetimeIndex(values).tz_convert(None).to_numpy(), "zone": _encode_time_zone(values.dtype.tz)}
    if isinstance(values.dtype, pd.CategoricalDtype):
        categorical = pd.Categorical(values)
        return {
            "codes": categorical.codes,
            "categories": encode_index(categorical.categories),
            "ordered": bool(categorical.ordered),
        }
    codes, levels = pd.factorize(values)
    try:
        dtype = str(pd.api.types.pandas_dtype(str(values.dtype)))
    except TypeError, NotImplementedError:  # pandas cannot parse the name of a parameterized Arrow dtype.
        dtype = "object"
    if dtype == "string":
        dtype = f"string[{values.dtype.storage}]"
    compact_codes = codes.astype(np.min_scalar_type(-len(levels) - 1))
    return {"codes": compact_codes, "levels": [encode_label(level) for level in levels.tolist()], "dtype": dtype}


def decode_values(encoded: Any) -> Any:
    if isinstance(encoded, np.ndarray):
        return encoded
    if "utc" in encoded:
        return pd.DatetimeIndex(encoded["utc"], tz="UTC").tz_convert(encoded["zone"]).array
    if "categories" in encoded:
        return pd.Categorical.from_codes(encoded["codes"], decode_index(encoded["categories"]), encoded["ordered"])
    levels = pd.Series([decode_label(level) for level in encoded["levels"]], dtype=encoded["dtype"])
    values = levels.array.take(encoded["codes"], allow_fill=True)
    return np.asarray(values) if isinstance(levels.dtype, np.dtype) else values


def encode_index(index: AnyIndex) -> dict[str, Any]:
    if isinstance(index, pd.MultiIndex):
        return {"parts": [encode_index(level) for level in index.levels], "codes": list(index.codes)}
    if isinstance(index, pd.RangeIndex):
        return {"name": encode_label(index.name), "range": [index.start, index.stop, index.step]}
    return {"name": encode_label(index.name), "values": encode_values(index)}


def decode_index(encoded: dict[str, Any]) -> AnyIndex:
    if "parts" in encoded:
        levels = [decode_index(part) for part in encoded["parts"]]
        return pd.MultiIndex(levels, encoded["codes"], names=[level.name for level in levels])  # type: ignore[arg-type]
    if "range" in encoded:
        return pd.RangeIndex(*encoded["range"]).rename(decode_label(encoded["name"]))
    values = decode_values(encoded["values"])
    return pd.Index(values, values.dtype, name=decode_label(encoded["name"]), tupleize_cols=False)
