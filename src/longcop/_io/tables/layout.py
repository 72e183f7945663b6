"""Locates the header and the width of the table in a file's rows of cells."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

from longcop._base.exceptions import DataError
from longcop._base.messages import Option
from longcop._io.tables.cells import NUMERIC_NULL_TOKENS
from longcop._io.tables.options import ReadOptions, normalize_name

SAMPLE_ROWS = 150
type Rows = Sequence[Sequence[str]]

_NUMERIC_CELL = re.compile(r"\s*[-+]?[.,]?\d([\d.,/:' eE+-]*\d)?\s*")


def count_numeric_cells(rows: Rows) -> int:
    """Count the cells that are numbers or numeric dates."""
    return sum(bool(_NUMERIC_CELL.fullmatch(cell)) for row in rows for cell in row)


def is_blank(row: Sequence[str]) -> bool:
    return not any(map(str.strip, row))


def find_modal_width(rows: Rows) -> tuple[int, float]:
    """Return the most frequent cell count, and the fraction of the nonblank rows that have it."""
    counts = Counter(len(row) for row in rows if not is_blank(row))
    width = max(counts, key=lambda cell_count: (counts[cell_count] * (cell_count > 1), cell_count), default=0)
    return width, counts[width] / max(counts.total(), 1)


def find_header(rows: Rows, options: ReadOptions) -> int:
    """Return the index of a mostly nonblank row that has words above the numeric columns and precedes their values."""
    cell_counts = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(cell_counts):
        raise DataError("It is empty.")
    if options.header:
        if options.header > len(rows) or not cell_counts[options.header - 1]:
            raise DataError(f"Row {options.header} is empty, so it cannot be the header.")
        return options.header - 1
    dense_row_indices = [i for i, count in enumerate(cell_counts) if count > max(cell_counts) / 2]
    all_columns = zip_longest(*(rows[i] for i in dense_row_indices), fillvalue="")
    columns = [[cell.strip() for cell in column] for column in all_columns if any(column)]
    numeric_columns = [
        column for column in columns if 2 * count_numeric_cells([column]) >= max(_count_values(column), 1)
    ]
    candidates = []
    for i, cells in zip(dense_row_indices, zip(*numeric_columns, strict=True), strict=False):
        if (numeric_count := count_numeric_cells([cells])) > len(cells) / 2:
            break
        if numeric_count < _count_values(cells) / 2:
            candidates.append(i)
    if not numeric_columns:
        candidates = [next(i for i in dense_row_indices if cell_counts[i] >= max(cell_counts) - 1)]
    if not candidates:
        raise DataError(
            t"No row above the numbers names the columns. Add a header row, or specify its row number with "
            t" {Option('header')}."
        )

    requested_names = set(map(normalize_name, options.columns or ()))
    scores = {
        i: (len(requested_names & set(map(normalize_name, rows[i]))), cell_counts[i], cell_counts[:i].count(0))
        for i in candidates
    }
    best_index, *tied_indices = (i for i in candidates if scores[i] == max(scores.values()))
    if tied_indices and rows[best_index] != rows[tied_indices[0]]:
        raise DataError(
            t"Rows {best_index + 1} and {tied_indices[0] + 1} could each be the header. "
            t"Specify its row number with {Option('header')}."
        )
    return best_index


def _count_values(cells: Sequence[str]) -> int:
    """Count the `cells` that are not missing-value placeholders."""
    return sum(
        cell.casefold().strip("-\N{EN DASH}\N{EM DASH}") not in (*NUMERIC_NULL_TOKENS, "none", "nil") for cell in cells
    )


def get_column_names(header: Sequence[str], body: Rows) -> list[str]:
    """Return the names in `header` with normalized whitespace, prepending an empty name if `body` has row names.

    R writes no name above its row names, so its header has one cell fewer than its other rows.
    """
    names = [" ".join(cell.split()) for cell in header]
    width, _ = find_modal_width(body)
    if width == len(names) + 1 > 2 and all(row[-1].strip() for row in body if not is_blank(row)):
        row_names = [row[0] for row in body if not is_blank(row)]
        if len(set(row_names)) == len(row_names):
            return ["", *names]
    return names


def resize_row(column_count: int, row: Sequence[str], line_number: int, is_trailing: bool) -> Sequence[str]:
    """Return `row` with `column_count` cells, padding a blank row or a trailing one-cell note.

    Any other short row raises a DataError, since the index of its absent cell is unknown. So does a nonblank extra
    cell.
    """
    if len(row) >= column_count and is_blank(row[column_count:]):
        return row[:column_count]
    if is_blank(row) or (is_trailing and len(row) == 1):
        return [*row, *[""] * (column_count - len(row))]
    raise DataError(
        f"Line {line_number} has {len(row)} cells, but the header has {column_count}. "
        f"It begins {', '.join(row)[:40]!r}. "
        "Give every row a cell for each column, and put quotes around a cell that holds the separator."
    )
