"""Formats a replicate's errors and warnings as messages with subject ids redacted."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from longcop._base.exceptions import DataError, LongcopError
from longcop._data.frame import Frame

MAX_MESSAGE_LENGTH = 500
MIN_ID_LEVELS = 5
"""A column with fewer distinct values is a factor, such as the arm, and its labels stay in the message."""
MIN_ID_LENGTH = 3
"""Shorter values, such as the ids 1 to 99, cannot be distinguished from the other numbers in a message."""
MAX_CONTAINER_DEPTH, MAX_CONTAINER_LENGTH = 2, 100
PLACEHOLDER = "<redacted>"


def format_message(exception: BaseException, data: Any) -> str:
    """Return the type and text of `exception`, with the labels in `data` that could be subject ids redacted.

    Quoted text is also redacted from other libraries' messages, since it may come from a frame other than `data`.
    """
    if isinstance(exception, LongcopError):
        text = exception.redacted_message
    else:
        text = re.sub(r"""(?<!\w)(['"]).*?\1""", PLACEHOLDER, str(exception))
    text = text[: 2 * MAX_MESSAGE_LENGTH]
    if labels := {label for label in _iterate_labels(data) if len(label) >= MIN_ID_LENGTH and label in text}:
        alternatives = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
        text = re.sub(rf"(?<![^\W_])(?<!\d\.)({alternatives})(?![^\W_])", PLACEHOLDER, text)
    return f"{type(exception).__name__}: {text}"[:MAX_MESSAGE_LENGTH]


def _iterate_labels(data: Any, depth: int = 0) -> Iterator[str]:
    """Yield the possible ids in `data`, which is a frame, a series, a 1-D array or a small container of those."""
    if isinstance(data, Mapping | tuple | list) and depth < MAX_CONTAINER_DEPTH and len(data) <= MAX_CONTAINER_LENGTH:
        for item in data.values() if isinstance(data, Mapping) else data:
            yield from _iterate_labels(item, depth + 1)
    elif isinstance(data, pd.Series):
        yield from _iterate_labels(data.to_frame(""), depth)
    elif isinstance(data, np.ndarray) and data.ndim == 1:
        yield from _list_distinct_labels(data)
    elif hasattr(data, "columns"):
        with suppress(DataError):
            frame = Frame(data)
            for index_level in range(0 if isinstance(frame.index, pd.RangeIndex) else frame.index.nlevels):
                yield from _list_distinct_labels(frame.index.get_level_values(index_level))
            for name in frame.names:
                with suppress(DataError):
                    yield from _list_distinct_labels(frame[name].values)


def _list_distinct_labels(values: Any) -> list[str]:
    """Return the distinct `values` as strings, or an empty list if there are too few or any is a fraction."""
    if values.dtype.kind == "f":
        values = np.asarray(values[~pd.isna(values)], np.float64)
        if not (np.abs(values) < 2**63).all() or (values % 1).any():
            return []
        values = values.astype(np.int64)
    with suppress(TypeError):  # The values may be unhashable.
        if len(distinct := pd.Series(values).dropna().unique()) >= MIN_ID_LEVELS:
            return list(map(str, distinct.tolist()))
    return []
