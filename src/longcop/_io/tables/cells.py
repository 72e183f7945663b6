"""Converts a column of text to numbers, dates, durations, booleans or labels."""

import warnings

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from longcop._base.exceptions import PACKAGE_PREFIXES, DataError, LabelWarning
from longcop._base.messages import Option
from longcop._io.tables import dates, numbers
from longcop._io.tables.numbers import find_first, mask_tokens
from longcop._io.tables.options import ColumnSpec, ReadOptions

AMBIGUOUS_TOKENS = ["NA", "N/A", "n/a", "NULL", "null"]
"""Tokens that are missing in numeric and date columns, but may be labels, such as North America or a null genotype."""
NULL_TOKENS = ["", ".", "#N/A", "<NA>", "NaN", "nan"]
"""Tokens that are missing in every column whose type is not "text"."""
NUMERIC_NULL_TOKENS = sorted(
    {token.casefold() for token in NULL_TOKENS + AMBIGUOUS_TOKENS}
    | {"?", "..", "n.a.", "nat", "missing", "unknown", "\\n", "#div/0!", "#value!", "#num!", "#null!", "#ref!"}
)
"""Tokens that are missing in numeric and date columns, in any letter case. None of them can mean zero."""


def convert_column(
    spec: ColumnSpec, text: pa.ChunkedArray, dialect: numbers.Dialect, options: ReadOptions
) -> pa.ChunkedArray:
    """Convert `text` to the type in `spec`, or else to an inferred type. Labels are dictionary-encoded."""
    if pa.types.is_floating(text.type) or not len(text):
        return text
    may_be_integer = spec.kind not in ("text", "date") and not spec.missing
    if may_be_integer and (integers := numbers.cast_integers(text, NULL_TOKENS + AMBIGUOUS_TOKENS)):
        return integers
    encoded = pc.dictionary_encode(text).combine_chunks()
    # Arrow does not unquote a cell that begins with a space.
    cells = pc.utf8_trim_whitespace(pc.replace_substring_regex(encoded.dictionary, r'^\s+"(.*)"\s*$', r"\1"))
    cells = mask_tokens(cells, ["", *spec.missing])
    try:
        values = cells if spec.kind == "text" else _parse_cells(spec, mask_tokens(cells, NULL_TOKENS), dialect, options)
    except DataError as error:
        raise DataError(t"Column {spec.name!r} {error.message}") from None
    if spec.kind is None and pa.types.is_floating(values.type) and _has_id_collision(cells, values, encoded.indices):
        values = pc.if_else(pc.is_valid(values), cells, None)
    if pa.types.is_string(values.type):
        values = pc.dictionary_encode(values)
    return pa.chunked_array([values.take(encoded.indices)])


def _has_id_collision(cells: pa.Array, values: pa.Array, codes: pa.Array) -> bool:
    """Return whether two frequent `cells`, such as 1.1 and 1.10, parse to the same number in `values`.

    Such cells are probably distinct ids. `codes` gives each row's index into `cells`, and a cell is frequent if it
    occurs at least twice and at least half as often as the median cell.
    """
    if pc.count_distinct(values).as_py() == len(values) - values.null_count:
        return False
    counts = np.bincount(codes.drop_null().to_numpy(), minlength=len(cells))
    # A two-part id always contains a point or comma, whereas a manually entered measurement often has neither.
    if np.median(counts) < 2 or not pc.all(pc.match_substring_regex(cells.filter(pc.is_valid(values)), "[.,]")).as_py():
        return False
    is_frequent = pa.array(counts >= max(np.median(counts) / 2, 2))
    return len(set(find_collision(cells, pc.if_else(is_frequent, values, None)))) == 2


def _parse_cells(spec: ColumnSpec, cells: pa.Array, dialect: numbers.Dialect, options: ReadOptions) -> pa.Array:
    """Parse a column's distinct `cells` as numbers, booleans, dates, durations or labels."""
    nonmissing_cells = pc.if_else(pc.is_in(pc.utf8_lower(cells), pa.array(NUMERIC_NULL_TOKENS)), None, cells)
    if nonmissing_cells.null_count == len(nonmissing_cells) > cells.null_count and spec.kind in (None, "id"):
        nonmissing_cells = cells if dialect.quotes_text else mask_tokens(cells, AMBIGUOUS_TOKENS)
    values = None if spec.kind == "date" else numbers.parse_numbers(nonmissing_cells, spec.kind, dialect)
    if values is not None and not pa.types.is_string(values.type):
        return pc.if_else(pc.is_in(values.cast("f8", safe=False), pa.array(spec.numeric_missing, "f8")), None, values)
    if values is None and spec.kind != "id":
        lowercase = pc.utf8_lower(nonmissing_cells)
        if spec.kind is None and pc.all(pc.is_in(lowercase.drop_null(), pa.array(["true", "false"]))).as_py():
            return pc.equal(lowercase, "true")
        if (times := dates.parse_times(nonmissing_cells, spec.kind == "date", options)) is not None:
            return times
    labels = cells if values is None else pc.coalesce(values, cells)
    token = find_first(labels, pc.is_in(labels, pa.array(AMBIGUOUS_TOKENS)))
    if token is None or dialect.quotes_text:
        return labels
    unambiguous_labels = mask_tokens(labels, AMBIGUOUS_TOKENS)
    if example_label := find_first(unambiguous_labels, pc.match_substring_regex(unambiguous_labels, r"[^\d.]")):
        raise DataError(
            t"holds {token!r} among labels such as {example_label!r}. If {token!r} is a label, pass "
            t"{Option('types', {spec.name: 'text'})}. If it marks a missing value, pass "
            t"{Option('missing', {spec.name: [token]})}, or {Option('missing', [token])} for every column."
        )
    return unambiguous_labels


def check_labels(spec: ColumnSpec, column: pa.ChunkedArray) -> None:
    """Issue a LabelWarning if two labels in `column` differ only in case, spacing, Unicode form or a final period.

    They are not merged, because Male and male are one factor level but the genotypes Aa and aa are two.
    """
    if spec.kind == "text" or not pa.types.is_dictionary(column.type) or not column.num_chunks:
        return
    labels = column.chunk(0).dictionary
    keys = pc.replace_substring_regex(pc.utf8_lower(pc.utf8_normalize(labels, "NFKD")), r"\s+|\.$", "")
    if pair := find_collision(labels, keys):
        warnings.warn(
            LabelWarning(
                t"Column {spec.name!r} holds both {pair[0]!a} and {pair[1]!a}. If they are the same label, "
                t"use one spelling. If they are distinct, pass {Option('types', {spec.name: 'text'})}."
            ),
            skip_file_prefixes=PACKAGE_PREFIXES,
        )


def find_collision(cells: pa.Array, keys: pa.Array) -> list[str]:
    """Return two of the distinct `cells` that have the same key, or an empty list."""
    counts = pc.value_counts(keys.drop_null())
    repeated_keys = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
    return list(cells.filter(pc.is_in(keys, repeated_keys[:1]))[:2].to_pylist())
