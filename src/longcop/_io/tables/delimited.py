"""Reads a CSV file, or text with any other separator."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from mmap import mmap

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from longcop._base.exceptions import DataError
from longcop._base.messages import Option
from longcop._io.tables import layout
from longcop._io.tables.cells import AMBIGUOUS_TOKENS, NULL_TOKENS
from longcop._io.tables.grid import build_frame
from longcop._io.tables.numbers import detect_dialect
from longcop._io.tables.options import ReadOptions

SEPARATORS = "\t;|,"
MIN_MODAL_WIDTH_FRACTION = 0.3
"""A separator is a candidate only if at least this fraction of the rows have the same cell count."""
_QUOTED, _TOKEN = '"[^"]*"', rf"(?<![^\s,;|])(?:{'|'.join(AMBIGUOUS_TOKENS)})(?![^\s,;|])"


def read_delimited(raw: bytes | mmap, options: ReadOptions) -> pd.DataFrame:
    """Parse the file contents `raw`, inferring the separator, header and types that `options` leaves unspecified."""
    lines = list(islice(_decode_lines(raw, options), layout.SAMPLE_ROWS + (options.header or 0)))
    if "\0" in "".join(lines[:2]):
        raise DataError(
            t"The file is not text in this encoding. Specify {Option('encoding')}, or use the extension of its format."
        )
    separator = options.separator or _find_separator(lines, options)
    end_lines, rows = zip(*_parse_rows(lines, separator), strict=True) if lines else ((), ())
    header_index = layout.find_header(rows, options)
    names, sample = layout.get_column_names(rows[header_index], rows[header_index + 1 :]), rows[header_index + 1 :]
    quotes_text = _is_text_quoted("".join(lines[end_lines[header_index] :]), separator)
    columns = zip(*(row for row in sample if len(row) >= len(names)), strict=False)
    dialect = replace(detect_dialect(columns, options.decimal, separator), quotes_text=quotes_text)

    def read_with_arrow(types: dict[str, pa.DataType]) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.BufferReader(raw),
            pyarrow.csv.ReadOptions(
                skip_rows=end_lines[header_index],
                column_names=list(map(str, range(len(names)))),
                encoding=options.encoding or "utf-8",
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=raw.find(b'"') >= 0,
                invalid_row_handler=lambda row: "error" if row.text.strip(f" \t{separator}") else "skip",
            ),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                decimal_point=dialect.default_mark,
                null_values=NULL_TOKENS + AMBIGUOUS_TOKENS,
                strings_can_be_null=quotes_text,
                quoted_strings_can_be_null=not quotes_text,
            ),
        )

    def read_columns(indices: list[int], float_indices: set[int]) -> list[pa.ChunkedArray]:
        for parsed_indices in [] if separator == " " else [float_indices, set()] if float_indices else [float_indices]:
            with suppress(pa.ArrowInvalid):
                table = read_with_arrow({str(i): pa.float64() if i in parsed_indices else pa.string() for i in indices})
                skipped_count = sum(bool(line.strip("\r\n")) for line in lines[: end_lines[header_index]])
                if raw.find(b'"') < 0 or _count_nonempty_lines(raw) <= skipped_count + len(table):
                    return list(table.columns)
                break
        # Ragged rows, space-aligned columns and multiline cells are rare. They use the slower csv module, which gives
        # line numbers for error messages.
        all_lines = _blank_unquoted_tokens(_decode_lines(raw, options)) if quotes_text else _decode_lines(raw, options)
        body = [
            (end_line, row) for end_line, row in _parse_rows(all_lines, separator) if end_line > end_lines[header_index]
        ]
        last_data_line = max(
            (end_line for end_line, row in body if len(row) > 1 and not layout.is_blank(row)), default=0
        )
        cells = [
            _check_quotes(layout.resize_row(len(names), row, end_line, end_line > last_data_line), end_line, separator)
            for end_line, row in body
        ]
        return [pa.chunked_array([[row[i] for row in cells]], pa.string()) for i in indices]

    return build_frame(names, sample, read_columns, dialect, options)


def _is_text_quoted(body: str, separator: str) -> bool:
    """Return whether `body` quotes all of its text cells and no others, as R does.

    That holds if some cells are quoted unnecessarily, some are unquoted, and no unquoted cell is a label.
    """
    unquoted = re.sub(_QUOTED, "", body)
    if re.search(r"(?<!\d)[^\W\d_]", re.sub(rf"{_TOKEN}|\b(TRUE|FALSE|NaN|Inf)\b", "", unquoted)):
        return False
    return any(map(str.isalnum, unquoted)) and any(separator not in cell for cell in re.findall(_QUOTED, body))


def _blank_unquoted_tokens(lines: Iterable[str]) -> Iterator[str]:
    return io.StringIO(re.sub(f"({_QUOTED})|{_TOKEN}", lambda match: match[1] or '""', "".join(lines)), newline="")


def _decode_lines(raw: bytes | mmap, options: ReadOptions) -> Iterator[str]:
    stream = io.TextIOWrapper(pa.BufferReader(raw), options.encoding or "utf-8", newline="")
    return (line.removeprefix("\ufeff") for line in stream)


def _parse_rows(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the one-based number of each row's last line, and the row's cells."""
    lines = map(str.strip, lines) if separator == " " else lines
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        yield from ((reader.line_num, row) for row in reader)
    except csv.Error as error:
        raise DataError(f"Line {reader.line_num} cannot be read: {error}. Check for an unclosed quote.") from None


def _find_separator(lines: list[str], options: ReadOptions) -> str:
    """Return the separator that yields the most numeric cells, preferring those that give a table with a header."""
    scores: dict[str, tuple[int, float]] = {}
    fallbacks: list[tuple[int, int, str]] = []
    for separator in filter("".join(lines).count, SEPARATORS + " "):
        rows = [row for _, row in _parse_rows(lines, separator)]
        column_count, fraction = layout.find_modal_width(rows)
        if column_count < 2 or fraction < MIN_MODAL_WIDTH_FRACTION or (separator == " " and scores):
            continue
        with suppress(DataError):
            header_index = layout.find_header(rows, options)
            if (
                abs(len(rows[header_index]) - layout.find_modal_width(rows[header_index + 1 :] or rows)[0])
                <= 1
                < len(rows[header_index])
            ):
                scores[separator] = layout.count_numeric_cells(rows), fraction
        fallbacks.append((layout.count_numeric_cells(rows), -len(fallbacks), separator))
    return max(scores, key=scores.__getitem__) if scores else max(fallbacks, default=(0, 0, ","))[2]


def _count_nonempty_lines(raw: bytes | mmap) -> int:
    characters = np.frombuffer(raw, np.uint8)
    is_line_end = (characters == ord("\n")) | (characters == ord("\r"))
    return int(np.count_nonzero(is_line_end[1:] > is_line_end[:-1])) + (not is_line_end[-1])


def _check_quotes(row: Iterable[str], end_line: int, separator: str) -> list[str]:
    """Return the cells of `row`, or raise a DataError if one contains subsequent rows.

    The csv module accepts an unclosed quote without an error.
    """
    cells = list(row)
    for first_line, *other_lines in (cell.splitlines() for cell in cells if "\n" in cell or "\r" in cell):
        # If a later cell's opening quote closes it, that cell's closing quote is left at the end.
        enclosed_rows = [first_line + "".join(other_lines)] if "".join(other_lines).endswith('"') else other_lines
        if any(line.count(separator) >= len(cells) - 1 > 0 for line in enclosed_rows):
            raise DataError(
                f"Unclosed quote near line {end_line - len(other_lines)}, before {first_line[:20]!r}. Close it."
            )
    return cells
