"""Reads workbooks, and the formats that store their column types."""

import codecs
import datetime
import io
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
lazy import pyreadstat
lazy from pyarrow.parquet import ParquetFile
lazy from python_calamine import CalamineWorkbook

from longcop._base.aliases import AnySeries
from longcop._base.exceptions import DataError, ModelError
from longcop._base.messages import Option
from longcop._io.tables import layout
from longcop._io.tables.cells import check_labels, convert_column
from longcop._io.tables.grid import build_frame, to_series
from longcop._io.tables.numbers import MAX_EXACT_INTEGER, Dialect, detect_decimal_mark, detect_dialect
from longcop._io.tables.options import ColumnSpec, ReadOptions, normalize_name
from longcop._io.tables.summary_rows import count_data_rows

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
STATISTICAL_FORMATS = {
    ".sas7bdat": "sas7bdat",
    ".xpt": "xport",
    ".dta": "dta",
    ".sav": "sav",
    ".zsav": "sav",
    ".por": "por",
}
XPORT_RECORD_BYTES = 80


def read_workbook(raw: bytes, options: ReadOptions) -> pd.DataFrame:
    """Read one sheet of the workbook whose bytes are `raw`.

    Cells are converted to text, so that the same rules parse numeric cells and numbers that are stored as text.
    """
    is_ods = b"opendocument" in raw[:100]
    with _translate_errors():
        # calamine cannot load the merged ranges of an OpenDocument file.
        if is_ods and re.search(rb'rows-spanned="(?!1")', zipfile.ZipFile(io.BytesIO(raw)).read("content.xml")):
            raise DataError(
                "The file has cells that are merged across rows. Unmerge and fill them, or save it as .xlsx."
            )
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        names = [name for name in workbook.sheet_names if options.sheet in (None, name)]
        sheets = {name: workbook.get_sheet_by_name(name, load_merged_cells=not is_ods) for name in names}
        sample_size = layout.SAMPLE_ROWS + (options.header or 0)
        samples = {
            name: [list(map(_format_cell, row)) for row in sheet.to_python(False, nrows=sample_size)]
            for name, sheet in sheets.items()
        }
        if len(names) > 1:
            matching_names = [name for name in names if _has_columns(samples[name], options)]
            names = matching_names or [name for name in names if _is_table(samples[name])]
        if len(names) != 1:
            raise DataError(
                t"The workbook's sheets are {names or workbook.sheet_names}. Name one of them with {Option('sheet')}."
            )
        sheet, sample = sheets[names[0]], samples[names[0]]
        rows = sheet.to_python(skip_empty_area=False)
    header_index = layout.find_header(sample, options)
    for (first_row, column), (last_row, _) in [] if is_ods else sheet.merged_cell_ranges:
        if first_row > header_index and column < len(rows[header_index]):
            for row in rows[first_row + 1 : last_row + 1]:
                row[column] = rows[first_row][column]
    # A single cell far from the table can add a million empty rows, or thousands of empty columns.
    nonblank_rows: list[Sequence[Any]] = [
        sample[header_index],
        *(row for row in rows[header_index + 1 :] if row.count("") < len(row)),
    ]
    is_nonblank = [column.count("") < len(column) for column in zip(*nonblank_rows, strict=True)]
    header, *body = (list(compress(row, is_nonblank)) for row in nonblank_rows)
    # Only numbers that are stored as text have a decimal mark. Numeric cells are formatted with the same mark.
    text_columns = [[cell for cell in column if isinstance(cell, str)] for column in zip(*body, strict=True)]
    dialect = detect_dialect((column[:sample_size] for column in text_columns), options.decimal)

    def read_column(index: int) -> pa.ChunkedArray:
        numeric_strings = [cell for cell in text_columns[index] if layout.count_numeric_cells([[cell]])] if body else []
        decimal_mark = options.decimal or detect_decimal_mark(numeric_strings) or dialect.default_mark
        return pa.chunked_array([[_format_cell(row[index], decimal_mark) for row in body]], pa.string())

    names = layout.get_column_names(header, [])
    return build_frame(names, [], lambda indices, _: list(map(read_column, indices)), dialect, options)


def _has_columns(rows: layout.Rows, options: ReadOptions) -> bool:
    names = set(map(normalize_name, options.columns or ()))
    return bool(names) and any(names <= set(map(normalize_name, row)) for row in rows)


def _is_table(rows: layout.Rows) -> bool:
    """Return whether several of `rows` contain numbers, which excludes a sheet of notes."""
    return sum(layout.count_numeric_cells([row]) > 0 and sum(map(bool, row)) > 1 for row in rows) > 1


def _format_cell(cell: Any, decimal_mark: str = ".") -> str:
    if isinstance(cell, float):
        return f"{cell:.0f}" if cell.is_integer() else repr(cell).replace(".", decimal_mark)
    if isinstance(cell, datetime.timedelta):
        return str(pd.Timedelta(cell))
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell)


def read_parquet(raw: bytes, options: ReadOptions) -> pd.DataFrame:
    with _translate_errors():
        table = ParquetFile(pa.BufferReader(raw)).read()
        frame = table.to_pandas(date_as_object=False)
    index_names = [name for name in frame.index.names if name is not None and name not in frame]
    frame = (frame.reset_index(index_names) if index_names else frame).reset_index(drop=True)
    pandas_types = {
        entry["name"]: entry["pandas_type"] for entry in (table.schema.pandas_metadata or {}).get("columns", [])
    }
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_integer(column.type) and column.null_count and name in frame:
            frame[name] = to_series(column)
        # Arrow restores a categorical only if its levels are text.
        if pandas_types.get(name) == "categorical" and name in frame:
            frame[name] = frame[name].astype("category")
    return _select_columns(frame, {}, options)


def read_statistical_file(path: Path, options: ReadOptions) -> pd.DataFrame:
    """Read a SAS, Stata or SPSS file."""
    file_format = STATISTICAL_FORMATS[path.suffix.lower()]
    try:
        read_file = partial(getattr(pyreadstat, f"read_{file_format}"), path)
    except ModuleNotFoundError:
        raise ModelError("SAS, Stata and SPSS files need pyreadstat, which longcop's extra 'stats' installs.") from None
    if options.encoding and file_format != "por":  # A portable file has a fixed character set.
        read_file = partial(read_file, encoding=codecs.lookup(options.encoding).name)
    with _translate_errors():
        frame, metadata = read_file(dates_as_pandas_datetime=True)
        # pyreadstat converts an elapsed time to a time of day, which wraps at 24 hours.
        if time_names := [name for name in frame if pd.api.types.infer_dtype(frame[name]) == "time"]:
            elapsed, _ = read_file(usecols=time_names, disable_datetime_conversion=True)
            frame[time_names] = elapsed.apply(pd.to_timedelta, unit="ms" if file_format == "dta" else "s")
    if file_format == "xport":
        _check_xport(path.read_bytes(), len(frame), sum(metadata.variable_storage_width.values()))
    return _select_columns(frame, metadata.variable_value_labels, options)


def _check_xport(raw: bytes, row_count: int, row_size: int) -> None:
    """Raise a DataError if the SAS transport file `raw` is truncated or has several members.

    The pyreadstat library ignores a partial last row, and reads a second member as rows of the first.
    """
    if raw.count(b"HEADER RECORD*******MEMB") > 1:
        raise DataError("The file holds more than one member. Export each data set to a separate file.")
    # The rows follow the OBS header record, padded with blanks to a whole number of records. In version 8 of the format
    # that record also holds the row count.
    start = raw.find(b"HEADER RECORD*******OBS") + XPORT_RECORD_BYTES
    declared_count = raw[start - 32 : start - 17].strip()
    has_missing_rows = declared_count.isdigit() and int(declared_count) > row_count
    if len(raw) % XPORT_RECORD_BYTES or raw[start + row_count * row_size :].strip(b" \0") or has_missing_rows:
        raise DataError(f"The file is truncated after row {row_count:,}. Copy or export it again.")


def _select_columns(frame: pd.DataFrame, value_labels: Mapping[str, Any], options: ReadOptions) -> pd.DataFrame:
    specs = options.select_columns([str(name).strip() for name in frame.columns])
    indices = sorted({0, *(spec.index for spec in specs)}) if specs else []
    indices = [i for i in indices if pd.api.types.infer_dtype(frame.iloc[:, i]) != "bytes"]
    row_count = count_data_rows(frame.iloc[:, indices].set_axis(indices, axis=1), specs, ".", options)
    columns = []
    for spec in specs:
        column = _mask_missing(spec, frame.iloc[:row_count, spec.index])
        if spec.kind not in ("number", "date") and column.name in value_labels:
            column = _apply_value_labels(spec, column, value_labels[str(column.name)])
        columns.append(_convert_typed_column(spec, column, options))
    return pd.DataFrame(dict(enumerate(columns)), copy=False).set_axis([spec.name for spec in specs], axis=1)


def _apply_value_labels(spec: ColumnSpec, column: AnySeries, labels: Mapping[Any, str]) -> AnySeries:
    """Return a categorical if each code in the column has a distinct label, and the column itself if none has one."""
    codes = [code for code in sorted(column.dropna().unique().tolist()) if code != ""]
    levels = pd.Series([labels.get(code, _format_cell(code)) for code in codes], codes)
    labelled_codes = [code for code in codes if code in labels]
    if not labelled_codes:
        return column
    if spec.kind == "text" or (labelled_codes == codes and levels.is_unique):
        return column.map(levels).astype(pd.CategoricalDtype(pd.Index(levels.unique())))
    code = levels.index[levels.duplicated()][0] if labelled_codes == codes else labelled_codes[-1]
    unlabelled_codes = [_format_cell(code) for code in codes if code not in labels]
    conflict = f"gives {unlabelled_codes[0]} no label" if unlabelled_codes else "gives another code the same label"
    missing_code = int(code) if isinstance(code, float) and code.is_integer() else code
    raise DataError(
        t"Column {spec.name!r} labels the code {_format_cell(code)} as {labels[code]!r}, but {conflict}. If the code "
        t"marks a missing value, pass {Option('missing', {spec.name: [missing_code]})}. Otherwise pass "
        t"{Option('types', {spec.name: 'text'})} for a level per label, or {Option('types', {spec.name: 'number'})} "
        t"for the codes."
    )


def _convert_typed_column(spec: ColumnSpec, column: AnySeries, options: ReadOptions) -> AnySeries:
    """Convert `column`, whose type is stored in the file, to `spec.kind`.

    Strings remain labels unless `spec.kind` is "number" or "date". Other types are converted through text.
    """
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    is_parsed = spec.kind in ("number", "date")
    column = column.cat.remove_unused_categories() if is_categorical and is_parsed else column
    values = pd.Series(column.cat.categories) if is_categorical else column
    decimal_mark = options.decimal
    if pd.api.types.infer_dtype(values) != "string":
        if spec.kind in (None, "id") or column.dtype.kind in {"number": "fiu", "date": "Mm", "text": ""}[spec.kind]:
            return column
        values, decimal_mark = values.astype(object).map(_format_cell, na_action="ignore"), "."
    text = pa.chunked_array([pa.array(values, from_pandas=True).cast(pa.string())])
    converted = convert_column(
        spec if is_parsed else replace(spec, kind="text"), text, Dialect(decimal_mark, bool(decimal_mark)), options
    )
    check_labels(spec, converted)
    series = to_series(converted)
    if not is_categorical:
        return series
    dtype = None if is_parsed else pd.CategoricalDtype(pd.Index(series.dropna().unique()), column.cat.ordered)
    return pd.Series(series.array.take(column.cat.codes.to_numpy(), allow_fill=True), dtype=dtype)


def _mask_missing(spec: ColumnSpec, column: AnySeries) -> AnySeries:
    if not spec.missing or pd.api.types.infer_dtype(column) == "boolean":
        return column
    codes: list[object] = [*spec.missing, *spec.numeric_missing]
    if column.dtype.kind == "M":
        codes = list(pd.to_datetime(list(spec.missing), errors="coerce", format="ISO8601").dropna())
    elif column.dtype.kind == "f":
        codes += np.array(spec.numeric_missing, np.float32).tolist()  # Stata stores most numbers in single precision.
    if not (is_missing := column.isin(codes)).any():
        return column
    # Conversion to float64 could make distinct large integer ids equal.
    has_large_integers = column.dtype.kind in "iu" and column.abs().max() > MAX_EXACT_INTEGER
    return (column.convert_dtypes() if has_large_integers else column).mask(is_missing)


@contextmanager
def _translate_errors() -> Iterator[None]:
    """Convert a reader library's exceptions to DataError, or to UnicodeError for an encoding error."""
    try:
        yield
    except DataError, UnicodeError, MemoryError, KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:
        # Each library defines different exception types, and calamine's PanicException does not derive from Exception.
        if "encoding" in str(error) and type(error).__name__ == "ReadstatError":
            raise UnicodeError from None
        raise DataError(f"The file is damaged, or its format does not match its extension: {error}") from None
