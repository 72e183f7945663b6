"""Builds a typed frame from a table of text cells."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from longcop._base.aliases import AnySeries
from longcop._io.tables.cells import NUMERIC_NULL_TOKENS, check_labels, convert_column
from longcop._io.tables.layout import SAMPLE_ROWS, Rows
from longcop._io.tables.numbers import MAX_EXACT_INTEGER, Dialect
from longcop._io.tables.options import ColumnSpec, ReadOptions
from longcop._io.tables.summary_rows import count_data_rows

MAX_NOTE_ROWS = 50
_NOTE = re.compile(r".*[^\W\d].*[ :].*", re.DOTALL)

type Columns = list[pa.ChunkedArray]
type ColumnReader = Callable[[list[int], set[int]], Columns]
"""Reads the columns at the listed indices as text. It may parse those in the set as floats."""


def build_frame(
    names: list[str], sample: Rows, read_columns: ColumnReader, dialect: Dialect, options: ReadOptions
) -> pd.DataFrame:
    """Return a typed frame of the columns that `options` selects, without blank, note and summary rows.

    `names` is the header, and `sample` holds the first rows below it.
    """
    specs = options.select_columns([name or f"column {i + 1}" for i, name in enumerate(names)])
    # The first column is always read, since it holds the notes and the labels of summary rows.
    indices = sorted({next((i for i, name in enumerate(names) if name), 0), *(spec.index for spec in specs)})
    sample = [row for row in sample if len(row) >= len(names)]
    text_columns = read_columns(indices, {spec.index for spec in specs if _is_measurement(spec, sample, dialect)})
    text_columns = _drop_notes(_drop_blank_rows(_drop_repeated_headers(text_columns, [names[i] for i in indices])))
    table = pa.table(text_columns, list(map(str, indices)))
    untyped_frame = table.to_pandas(types_mapper=pd.ArrowDtype).set_axis(indices, axis=1)
    table = table[: count_data_rows(untyped_frame, specs, dialect.default_mark, options)]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        columns = list(pool.map(lambda spec: convert_column(spec, table[str(spec.index)], dialect, options), specs))
        series = list(pool.map(to_series, columns))

    selected_series = []
    for spec, column, values in zip(specs, columns, series, strict=True):
        check_labels(spec, column)
        if names[spec.index] or column.null_count < len(column):
            selected_series.append(values.rename(spec.name))
    return pd.concat(selected_series, axis=1) if selected_series else pd.DataFrame(index=range(len(table)))


def _is_measurement(spec: ColumnSpec, sample: Rows, dialect: Dialect) -> bool:
    """Return whether the column `spec` has many distinct plain decimals in `sample`, so it can be parsed as floats."""
    if spec.kind not in (None, "number") or spec.missing or not (dialect.decimal_mark or dialect.points_are_decimal):
        return False
    cells = {row[spec.index] for row in sample if row[spec.index].casefold() not in NUMERIC_NULL_TOKENS}
    pattern = re.compile(rf"[-+]?[0-9]*[{dialect.default_mark}]?[0-9]+([eE][-+]?[0-9]+)?")
    if len(cells) <= SAMPLE_ROWS / 2 or not all(map(pattern.fullmatch, cells)):
        return False
    # Short decimals may be ids such as 1.1 and 1.10, whose spelling must be preserved.
    decimal_lengths = {len(cell.partition(dialect.default_mark)[2]) for cell in cells}
    return max(decimal_lengths) > 2 or decimal_lengths == {2}


def _drop_repeated_headers(columns: Columns, names: Sequence[str]) -> Columns:
    """Drop the rows that repeat the header `names`, as in concatenated files.

    If any of `columns` was parsed as floats, there can be no such row.
    """
    if not any(names) or any(pa.types.is_floating(column.type) for column in columns):
        return columns
    headers = [(column, pa.array([name, f"\ufeff{name}"])) for column, name in zip(columns, names, strict=True) if name]
    is_data = pc.invert(reduce(pc.and_, (pc.is_in(column, header) for column, header in headers)))
    return columns if pc.all(is_data).as_py() else [column.filter(is_data) for column in columns]


def _drop_blank_rows(columns: Columns) -> Columns:
    if pc.all(_is_nonblank(columns[0])).as_py():
        return columns
    has_cell = reduce(pc.or_, map(_is_nonblank, columns))
    return [column.filter(has_cell) for column in columns]


def _drop_notes(columns: Columns) -> Columns:
    """Drop the last rows that hold only a phrase in the first column, unless that phrase also begins a row of data."""
    has_data = reduce(pc.or_, (_is_nonblank(column[-MAX_NOTE_ROWS:]) for column in columns[1:] or columns)).to_pylist()
    start, end = len(columns[0]) - [*reversed(has_data), True].index(True), len(columns[0])
    while end > start and _NOTE.fullmatch(phrase := str(columns[0][end - 1]).strip()):
        if pc.index(pc.utf8_trim_whitespace(columns[0][:start]), phrase).as_py() >= 0:
            break
        end -= 1
    return [column[:end] for column in columns]


def _is_nonblank(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_floating(column.type):
        return pc.is_valid(column)
    return pc.fill_null(pc.not_equal(pc.utf8_trim_whitespace(column), ""), False)


def to_series(column: pa.ChunkedArray) -> AnySeries:
    """Convert `column` to a Series, using a nullable dtype for booleans or large integers that contain nulls."""
    if pa.types.is_dictionary(column.type):
        labels = column.combine_chunks()
        return pd.Series(labels.dictionary.to_pandas().array.take(labels.indices.fill_null(-1), allow_fill=True))
    series: AnySeries = column.to_pandas()
    # Conversion to float64 could make distinct large integer ids equal.
    is_inexact = pa.types.is_integer(column.type) and column.null_count and series.abs().max() >= MAX_EXACT_INTEGER
    if is_inexact or (pa.types.is_boolean(column.type) and column.null_count):
        return pd.Series(pd.array(column.to_pylist()))
    return series
