"""Parses numbers, with either decimal mark and with grouped thousands."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from longcop._base.exceptions import DataError
from longcop._base.messages import Option

MAX_EXACT_INTEGER = 2**53
"""The magnitude up to which float64 represents every integer exactly."""
INTEGER_SAMPLE_ROWS = 2000
_SPACES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_OTHER_MARK = {".": ",", ",": "."}
_PATTERNS = {
    mark: rf"^[-+]?([1-9][0-9]{{0,2}}([{other}{_SPACES}][0-9]{{3}})+([{mark}][0-9]*)?"
    rf"|([0-9]+([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][-+]?[0-9]+)?|[iI]nf(inity)?)$"
    for mark, other in _OTHER_MARK.items()
}
_INTEGER, _ZERO_PADDED = r"^-?[0-9]+$", r"^0[0-9]+$"


@dataclass(frozen=True)
class Dialect:
    """The formatting conventions of a file, which apply where a column's values are ambiguous."""

    decimal_mark: str | None
    is_mark_specified: bool
    points_are_decimal: bool = True
    """Whether the point in 1.234 is a decimal mark when neither its column nor `decimal_mark` determines that."""
    quotes_text: bool = False
    """Whether every label is quoted, as R writes them, so that an unquoted NA has already been read as null."""

    @property
    def default_mark(self) -> str:
        return self.decimal_mark or "."


def detect_dialect(columns: Iterable[Sequence[str]], decimal: str | None, separator: str = "") -> Dialect:
    """Return a dialect whose decimal mark is `decimal`, or else the one detected in `columns` if it is unique."""
    marks = {decimal} if decimal else set(map(detect_decimal_mark, columns)) - {None}
    return Dialect(next(iter(marks)) if len(marks) == 1 else None, bool(decimal), not marks and separator != ";")


def detect_decimal_mark(cells: Sequence[str]) -> str | None:
    """Return the decimal mark under which most cells are numbers, if some are not numbers under the other mark."""
    point_count, comma_count = (sum(bool(re.match(_PATTERNS[mark], cell.strip())) for cell in cells) for mark in ".,")
    if point_count == comma_count or 2 * max(point_count, comma_count) < len(cells):
        return None
    return "." if point_count > comma_count else ","


def cast_integers(text: pa.ChunkedArray, null_tokens: list[str]) -> pa.ChunkedArray | None:
    """Return `text` as int64 if it holds only `null_tokens` and integers without leading zeros, or else None."""
    # A cast that fails is slow, so it is tried only if the first rows are integers.
    with suppress(pa.ArrowInvalid):
        if pc.all(pc.match_substring_regex(mask_tokens(text[:INTEGER_SAMPLE_ROWS], null_tokens), _INTEGER)).as_py():
            text = mask_tokens(text, null_tokens)
            is_padded = pc.and_(pc.starts_with(text, "0"), pc.greater(pc.binary_length(text), 1))
            return None if pc.any(is_padded).as_py() else text.cast(pa.int64())
    return None


def parse_numbers(cells: pa.Array, kind: str | None, dialect: Dialect) -> pa.Array | None:
    """Return distinct cells as numbers, or None if they are labels.

    If most but not all are numbers, they are returned as normalized text, so that a model can report the invalid cell.
    """
    ascii_minus_cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
    matches = {mark: pc.match_substring_regex(ascii_minus_cells, pattern) for mark, pattern in _PATTERNS.items()}
    number_count, cell_count = max(match.true_count for match in matches.values()), len(cells) - cells.null_count
    if kind != "number" and number_count < (cell_count if kind == "id" else cell_count / 2):
        return None
    decimal_mark = _choose_decimal_mark(ascii_minus_cells, matches, dialect)
    normalized = _normalize_numbers(ascii_minus_cells, decimal_mark)
    if invalid_cell := find_first(cells, pc.invert(matches[decimal_mark])):
        if kind == "number":
            raise DataError(f"holds {invalid_cell!r}, which is not a number.")
        return pc.if_else(matches[decimal_mark], normalized, cells)
    values = _cast_numbers(normalized, kind == "number")
    has_id_collision = kind == "id" and values is not None and pc.count_distinct(values) != pc.count_distinct(cells)
    return None if has_id_collision else values


def _choose_decimal_mark(cells: pa.Array, matches: dict[str, pa.Array], dialect: Dialect) -> str:
    if dialect.decimal_mark and dialect.is_mark_specified:
        return dialect.decimal_mark
    point_cell, comma_cell = (find_first(cells, pc.and_not(matches[mark], matches[_OTHER_MARK[mark]])) for mark in ".,")
    if point_cell and comma_cell:
        raise DataError(f"mixes decimal marks, as in {point_cell!r} and {comma_cell!r}. Use one of them throughout.")
    if point_cell or comma_cell:
        return "." if point_cell else ","
    has_mark = pc.match_substring_regex(cells, "," if dialect.points_are_decimal else "[.,]")
    if not dialect.decimal_mark and (ambiguous_cell := find_first(cells, pc.and_(matches["."], has_mark))):
        raise DataError(
            t"holds {ambiguous_cell!r}, which may have decimals or thousands. "
            t"Specify the decimal mark with {Option('decimal')}."
        )
    return dialect.default_mark


def _normalize_numbers(cells: pa.Array, decimal_mark: str) -> pa.Array:
    ungrouped = pc.replace_substring_regex(cells, f"^[+]|[{_OTHER_MARK[decimal_mark]}{_SPACES}]", "")
    return pc.replace_substring(ungrouped, ",", ".")


def _cast_numbers(cells: pa.Array, is_required: bool) -> pa.Array | None:
    """Cast `cells` to int64 or float64.

    Unless `is_required`, return None for integer codes that a cast would alter: those with leading zeros or too many
    digits.
    """
    if pc.all(pc.match_substring_regex(cells, _INTEGER)).as_py():
        with suppress(pa.ArrowInvalid):
            if is_required or not pc.any(pc.match_substring_regex(cells, _ZERO_PADDED)).as_py():
                return cells.cast(pa.int64())
        if not is_required:
            return None
    return cells.cast(pa.float64())


def to_floats(cells: pa.Array, decimal_mark: str) -> pa.Array:
    """Convert `cells` to float64, with null for each cell that is not a number under `decimal_mark`."""
    is_number = pc.match_substring_regex(cells, _PATTERNS[decimal_mark])
    return _normalize_numbers(pc.if_else(is_number, cells, None), decimal_mark).cast("f8")


def mask_tokens(cells: pa.Array, tokens: list[str]) -> pa.Array:
    """Replace each of `cells` that is in `tokens` with null."""
    is_token = pc.is_in(cells, pa.array(tokens))
    return pc.if_else(is_token, None, cells) if pc.any(is_token).as_py() else cells


def find_first(cells: pa.Array, mask: pa.Array) -> str | None:
    return next(iter(cells.filter(mask)[:1].to_pylist()), None)
