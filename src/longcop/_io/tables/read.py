"""Reads a table file of any supported format."""

import gzip
import mmap
import os
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from longcop._base.atomic_write import PathLike, to_path
from longcop._base.exceptions import DataError, ModelError
from longcop._base.messages import Option
from longcop._io.tables import formats
from longcop._io.tables.delimited import read_delimited
from longcop._io.tables.options import ReadOptions

MMAP_THRESHOLD_BYTES = 1_000_000


def read(
    path: PathLike,
    *,
    columns: Sequence[str] | None = None,
    types: Mapping[str, Literal["number", "text", "date", "id"]] | None = None,
    missing: Sequence[str | float] | Mapping[str, Sequence[str | float]] = (),
    sheet: str | None = None,
    header: int | None = None,
    footer: int | None = None,
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    dayfirst: bool | None = None,
    yearfirst: bool = False,
    encoding: str | None = None,
) -> pd.DataFrame:
    r"""Read a CSV, TSV, Excel, Parquet, SAS, Stata or SPSS file, and infer its layout and column types.

    Parameters
    ----------
    path : str or path-like
        The file to read. Its extension selects the format. An unrecognized extension means delimited text, which is
        decompressed if the extension is `.gz`.
    columns : sequence of str, optional
        The columns to read, by default all. Letter case, spaces and underscores need not match the file's.
    types : mapping, optional
        The type of each named column: `"number"`, `"text"`, `"date"` or `"id"`. An `"id"` column is numeric only if
        its distinct values stay distinct. The other columns' types are inferred.
    missing : sequence or mapping, optional
        Additional missing-value codes, either for every column, as in `[-99]`, or by column, as in `{"arm": ["NA"]}`.
    sheet : str, optional
        The name of the sheet to read from a workbook. It is required if several sheets could hold the table.
    header : int, optional
        The one-based number of the header row. By default it is inferred.
    footer : int, optional
        The number of summary rows to drop from the end, where 0 keeps every row. By default they are detected.
    separator : str, optional
        The field separator of a text file, as one ASCII character. By default it is inferred.
    decimal : {".", ","}, optional
        The decimal mark. By default it is inferred.
    dayfirst : bool, optional
        Whether 01/02/2024 is in February. Either value also specifies that a two-digit year comes last.
    yearfirst : bool, default False
        Whether 24-01-15 is in 2024.
    encoding : str, optional
        The text encoding. The default is UTF-8, or the encoding that a SAS, Stata or SPSS file declares.

    Returns
    -------
    pandas.DataFrame
        The table, without titles, notes and summary rows.

    Raises
    ------
    DataError
        If the file is malformed or ambiguous. The message names the argument that resolves an ambiguity.
    ModelError
        If an argument is invalid, or the format requires pyreadstat and it is not installed.

    Warns
    -----
    LabelWarning
        If two labels in a column differ only in letter case, spacing or a final period.
    AnalysisWarning
        If summary rows were detected and dropped.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> import longcop as lc
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = Path(directory, "visits.csv")
    ...     with path.open("w") as file:
    ...         print("id;date;bili", "1;14.05.2024;1,4", "2;12.06.2024;-99", sep="\n", file=file)
    ...     frame = lc.read(path, missing=[-99])
    >>> frame
       id       date  bili
    0   1 2024-05-14   1.4
    1   2 2024-06-12   NaN
    """
    codes_by_column = missing.items() if isinstance(missing, Mapping) else [(None, missing)]
    missing_codes = [(name and str(name), str(code)) for name, values in codes_by_column for code in _to_list(values)]
    column_names = None if columns is None else _to_list(columns)
    options = ReadOptions(
        column_names,
        types or {},
        missing_codes,
        sheet,
        header,
        footer,
        separator,
        decimal,
        dayfirst,
        yearfirst,
        encoding,
    )
    return read_file(path, options)


def read_file(path: PathLike, options: ReadOptions) -> pd.DataFrame:
    """Read the table at `path` with `options`, and prefix the message of any DataError with `path`."""
    file_path, encoding = to_path(path), options.encoding or "utf-8"
    try:
        "".encode(encoding)
    except LookupError, TypeError:
        raise ModelError(
            f"encoding must be the name of a text encoding, such as 'cp1252' or 'utf-16', not {encoding!r}."
        ) from None
    try:
        return _read_format(file_path, options)
    except UnicodeError:
        data_error = DataError(
            t"The file is not {encoding} text. Save it as UTF-8, or specify its "
            t"{Option('encoding')}, such as cp1252 or utf-16."
        )
    except DataError as error:
        data_error = error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        data_error = DataError(str(error))
    raise data_error.add_context(os.fspath(path)) from None


def _read_format(path: Path, options: ReadOptions) -> pd.DataFrame:
    suffix = path.suffix.lower()
    if suffix in formats.WORKBOOK_SUFFIXES:
        return formats.read_workbook(path.read_bytes(), options)
    if options.sheet is not None:
        raise DataError(t"The file is not a workbook, so omit {Option('sheet')}.")
    if suffix in formats.PARQUET_SUFFIXES:
        return formats.read_parquet(path.read_bytes(), options)
    with path.open("rb") as stream:
        if suffix in formats.STATISTICAL_FORMATS:
            return formats.read_statistical_file(path, options)
        # Copying a large file takes a fifth as long as parsing it. A pipe has no size, and cannot be mapped.
        is_large = path.stat().st_size > MMAP_THRESHOLD_BYTES
        raw = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) if is_large else stream.read()
    return read_delimited(gzip.decompress(raw) if suffix == ".gz" else raw, options)


def _to_list(values: Any) -> list[Any]:
    return list(values) if np.iterable(values) and not isinstance(values, str) else [values]
