"""Formats results as JSON and CSV. `docs/command-line.md` specifies the JSON format."""

import io
import json
import math
import re
from collections.abc import Mapping
from typing import Any
from warnings import WarningMessage

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from longcop._base.aliases import AnySeries
from longcop._base.summary import format_label
from longcop._base.version import get_version

FORMAT_NAME, FORMAT_VERSION = "longcop-output", 1
_FORMULA_PREFIX = re.compile(r"^(?=\s*[=+\-@]|[\t\r])")


def to_records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    return [dict(zip(table, row, strict=True)) for row in zip(*(table[name].tolist() for name in table), strict=True)]


def format_json(contents: dict[str, Any], captured_warnings: list[WarningMessage]) -> str:
    document = {"format": FORMAT_NAME, "version": FORMAT_VERSION, "longcop": get_version(), **contents}
    document["warnings"] = list(dict.fromkeys(str(warning.message) for warning in captured_warnings))
    return json.dumps(_to_json_value(document), allow_nan=False) + "\n"


def _to_json_value(value: Any) -> Any:
    """Convert `value` recursively to JSON types. NaN becomes None, and an infinity becomes "Inf" or "-Inf"."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else "Inf" if value > 0 else "-Inf"
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, pd.DataFrame):
        return _to_json_value(to_records(value.reset_index(names="name")))
    if isinstance(value, Mapping):
        return {name: _to_json_value(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_to_json_value, value))
    if isinstance(value, np.generic):
        return _to_json_value(value.item())
    return None if pd.isna(value) else format_label(value)


def format_csv(table: pd.DataFrame) -> str:
    """Return `table` as CSV, prefixing an apostrophe to any text that a spreadsheet would evaluate as a formula."""

    def to_arrow_array(values: AnySeries) -> pa.Array:
        codes, levels = (None, values) if values.dtype.kind in "biuf" else pd.factorize(values)
        if codes is None or pd.api.types.infer_dtype(levels) in ("integer", "floating"):
            return pa.array(values, from_pandas=True)
        text = pa.array([_FORMULA_PREFIX.sub("'", format_label(level)) for level in levels.tolist()], pa.string())
        return text.take(pa.array(codes, mask=codes < 0))

    names, buffer = [_FORMULA_PREFIX.sub("'", str(name)) for name in table], io.BytesIO()
    pyarrow.csv.write_csv(pa.table([to_arrow_array(table[name]) for name in table], names), buffer)
    return buffer.getvalue().decode()
