"""Detects rows that hold statistics of other rows, such as totals and means, from their numbers."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa

from longcop._base.aliases import AnySeries, FloatArray, FloatSeries, IndexArray
from longcop._base.exceptions import PACKAGE_PREFIXES, AnalysisWarning, DataError
from longcop._base.messages import Option, Private
from longcop._io.tables.cells import NUMERIC_NULL_TOKENS
from longcop._io.tables.numbers import MAX_EXACT_INTEGER, to_floats
from longcop._io.tables.options import ColumnSpec, ReadOptions

WINDOW_ROWS, MAX_CANDIDATES, MAX_COMPARED_COLUMNS = 1000, 12, 40
# The odds that a row is data. Each matching cell lowers them, and each other number raises them by MISMATCH_FACTOR.
CANDIDATE_ODDS, CERTAIN_ODDS, MISMATCH_FACTOR = 0.05, 1e-4, 30.0
UNIQUE_LABEL_ODDS, ATYPICAL_LABEL_ODDS = 2.0, 0.1
MIN_DATA_ROWS, MAX_MAGNITUDE_RATIO = 12, 3
NEAR_TOTAL_ODDS, MAX_TOTAL_LOG_RATIO = 0.01, 0.8
MAX_ATYPICAL_FRACTION = 0.4
"""A label is atypical if less than this fraction of its column has the same pattern of letters and digits."""
ROUNDING_TOLERANCE = 0.501
"""The maximum rounding error in units of the last digit, with a margin for floating-point error."""
RELATIVE_TOLERANCE = 1e-12
MAX_DECIMAL_DIGITS = 8


def count_data_rows(table: pd.DataFrame, specs: list[ColumnSpec], decimal_mark: str, options: ReadOptions) -> int:
    """Return the number of rows above any summary rows. The columns of `table` are named by their index in the file."""
    if options.footer is not None:
        return max(len(table) - options.footer, 0)
    table = table.iloc[:, :MAX_COMPARED_COLUMNS]
    key_indices = [*(spec.index for spec in specs if spec.kind == "id"), *table.columns[:1]]
    row_count = _count_rows_above_statistics(table, set(key_indices), decimal_mark)
    window = table[:row_count][-2 * WINDOW_ROWS :].reset_index(drop=True)
    for index in dict.fromkeys(index for index in key_indices if index in window):
        if (start := _find_suspect_footer(window, index, decimal_mark)) is not None:
            raise _make_footer_error(str(window[index][start]), row_count - len(window) + start, len(table))
    if row_count < len(table):
        label = Private(repr(str(table.iloc[row_count].dropna().iloc[0])), "a label")
        message = (
            t"The end of the table, from {label} in data row {row_count + 1}, holds statistics of the rows above, so "
            t"it is dropped. Pass {Option('footer', 0)} if it is data."
        )
        warnings.warn(AnalysisWarning(message), skip_file_prefixes=PACKAGE_PREFIXES)
    return row_count


def _make_footer_error(label: str, start: int, row_count: int) -> DataError:
    return DataError(
        t"The end of the table, from {label!r} in data row {start + 1}, may hold statistics of the rows above. "
        t"Pass {Option('footer', int(row_count - start))} to drop it, or {Option('footer', 0)} if it is data."
    )


def _find_suspect_footer(table: pd.DataFrame, key_index: int, decimal_mark: str) -> int | None:
    """Return the index of the first row of a probable footer in `table`, or None.

    Such trailing rows have a new label in the column `key_index`, and values that are implausible for another subject.
    """
    cells = table[key_index].astype(str).fillna("").str.strip()
    is_word, is_atypical = _classify_labels(cells)
    if not is_word[-1:].any():
        return None
    is_footer = (is_atypical & is_word) | (cells == cells.iloc[-1])
    if (start := int(is_footer.to_numpy().argmax())) < MIN_DATA_ROWS or not is_footer[start:].all():
        return None
    values = pd.DataFrame(
        {index: _encode_column(table[index], decimal_mark)[0] for index in table if index != key_index}
    )
    data, footer = values[:start], values[start:]
    if (
        is_atypical[start:].all()
        and cells[start:].is_unique
        and (subject_count := cells[:start].nunique()) <= start / 2
    ):
        # One row can be a subject's only visit, if it has typical values in the discrete columns, such as the visit.
        is_typical = [
            footer[index].isin(data[index]).all() for index in data if data[index].nunique() <= subject_count / 2
        ]
        if len(footer) > 1 or not all(is_typical):
            return start
    if ((footer.abs().max() > MAX_MAGNITUDE_RATIO * data.abs().max()) & (data.nunique() > 2)).any():
        return start
    # A pivot table has a mean for each visit or group. Data would repeat values from the rows above.
    for group_index in (index for index in table if index != key_index and table[index][start:].is_unique):
        groups = table[group_index]
        means = data.groupby(groups[:start].astype(str)).mean().reindex(groups[start:].astype(str))
        tolerance = ROUNDING_TOLERANCE * _find_resolution(footer.to_numpy())
        is_mean = np.isclose(means, footer, rtol=0, atol=tolerance).all(axis=0)
        if len(footer) > 2 and any(not footer[index].isin(data[index]).all() for index in footer.columns[is_mean]):
            return start
    return None


def _count_rows_above_statistics(table: pd.DataFrame, key_indices: set[int], decimal_mark: str) -> int:
    """Return the number of rows above any definite summary rows, and raise a DataError for probable ones."""
    prior_odds, labels = _find_candidates(table, key_indices)
    row_count = end = len(table)
    if not prior_odds:
        return row_count
    encoded = [_encode_column(table[index], decimal_mark) for index in table]
    values, codes = (np.column_stack(arrays) for arrays in zip(*encoded, strict=True))
    while end - 1 in prior_odds and row_count - end < MAX_CANDIDATES:
        end -= 1

    # A subtotal summarizes the rows since the previous one, and a total in the first row summarizes those below it.
    start, pooled_odds = 0, 1.0
    for row in sorted(row for row in prior_odds if row < end)[:MAX_CANDIDATES]:
        odds = prior_odds[row] * _compute_odds(values, codes, row, slice(start, row) if row else slice(1, end))[0]
        if odds < CANDIDATE_ODDS:
            start, pooled_odds = row + 1, pooled_odds * odds / CANDIDATE_ODDS
        if pooled_odds < CERTAIN_ODDS:
            raise DataError(
                f"Data row {row + 1}, {labels[row]!r}, holds statistics of other rows. Delete every such row, or pass "
                "footer=0 if they are data."
            )

    footer_start, min_odds, is_certain = row_count, CANDIDATE_ODDS, False
    for start in range(end, row_count):
        if labels[start] and any(row < start and label == labels[start] for row, label in labels.items()):
            continue  # These rows continue a subject whose id is atypical.
        results = [_compute_odds(values, codes, row, slice(start)) for row in range(start, row_count)]
        odds = prior_odds[start] * UNIQUE_LABEL_ODDS ** (len(results) - 1) * np.prod([result[0] for result in results])
        if odds < min_odds:
            footer_start, min_odds, is_certain = start, odds, all(is_row_certain for _, is_row_certain in results)
    if footer_start < row_count and not is_certain:
        raise _make_footer_error(labels[footer_start], footer_start, row_count)
    return footer_start


def _find_candidates(table: pd.DataFrame, key_indices: set[int]) -> tuple[dict[int, float], dict[int, str]]:
    """Return the prior odds and the label of each row whose id or label is unique, or atypical of its column."""
    window = pd.concat([table[:WINDOW_ROWS], table[WINDOW_ROWS:][-WINDOW_ROWS:]])
    prior_odds: dict[int, float] = {}
    labels: dict[int, str] = {}
    for index in (i for i in window if i in key_indices or window[i].dtype.kind in "OU"):
        cells = window[index].astype(str).fillna("").str.strip()
        is_word, is_atypical = _classify_labels(cells)
        is_unique = ~cells.duplicated(keep=False)
        # Testing the last rows of every large table that has a column of unique values would be slow.
        is_unique &= len(table) == len(window) or is_unique.mean() < 0.5
        for row in window.index[(is_atypical | is_unique) & (is_word | (index in key_indices))]:
            prior_odds[row] = ATYPICAL_LABEL_ODDS if is_atypical[row] else prior_odds.get(row, UNIQUE_LABEL_ODDS)
            labels[row] = labels.get(row) or cells[row]
    return prior_odds, labels


def _classify_labels(cells: AnySeries) -> tuple[AnySeries, AnySeries]:
    """Return whether each cell has letters, and whether its pattern of letters and digits is rare in the column."""
    patterns = cells.str.replace(r"[-+]?\d[\d.,e-]*", "0", regex=True).str.replace("[^0]+", "a", regex=True)
    is_word = patterns.str.contains("a") & ~cells.str.lower().isin(NUMERIC_NULL_TOKENS)
    is_rare = patterns.map(patterns.value_counts(normalize=True)).lt(MAX_ATYPICAL_FRACTION)
    return is_word, is_rare & (patterns.str.contains("0").mean() > 0.5)


def _find_resolution(cells: FloatArray) -> FloatArray:
    """Return the unit of the last decimal digit of each of `cells`, from 1 down to `10**-MAX_DECIMAL_DIGITS`."""
    digit_counts = np.sum([np.round(cells, digits) != cells for digits in range(MAX_DECIMAL_DIGITS)], axis=0)
    return np.asarray(10.0**-digit_counts)


def _encode_column(column: FloatSeries, decimal_mark: str) -> tuple[FloatArray, IndexArray]:
    """Return each cell's number or NaN, and each cell's label code, which is -1 for numbers and blanks."""
    if column.dtype.kind in "iuf":
        return np.asarray(column.to_numpy(float, na_value=np.nan), np.float64), np.full(len(column), -1, np.int64)
    codes, cells = pd.factorize(column.astype(str).fillna("").str.strip())
    values = to_floats(pa.array(cells), decimal_mark).to_numpy(zero_copy_only=False)
    return values[codes], np.where((np.isnan(values) & (cells != ""))[codes], codes, -1)


def _compute_odds(values: FloatArray, codes: IndexArray, row: int, reference_rows: slice) -> tuple[float, bool]:
    """Return the odds that `row` is data and not a statistic of `reference_rows`, and whether a match is certain.

    The odds are based on the probability that data would match a statistic as closely. A row that shares a label, such
    as its arm, with some of `reference_rows` is compared with only those rows.
    """
    has_same_label = (codes[reference_rows] == codes[row]) & (codes[row] >= 0)
    data = values[reference_rows][has_same_label[:, has_same_label.any(axis=0)].all(axis=1)]
    counts = np.isfinite(data).sum(axis=0)
    is_compared = (abs(values[row]) < MAX_EXACT_INTEGER) & (counts > 1)
    if not is_compared.any():
        return 1.0, not np.isfinite(values[row]).any()
    data, cells, counts = data[:, is_compared], values[row, is_compared], counts[is_compared]
    with np.errstate(all="ignore"):
        total, sd = np.nansum(data, axis=0), np.nanstd(data, axis=0, ddof=1)
        mean, order_statistics = total / counts, np.nanquantile(data, [0, 0.5, 1], axis=0)
        statistics = np.array([total, counts, mean, sd, sd / np.sqrt(counts), sd**2, *order_statistics])
        # A cell is rounded to its last digit, and a total accumulates the rounding errors of its terms.
        resolution = _find_resolution(cells)
        total_factor = np.where(resolution < 1, np.sqrt(counts), 1)
        rounding_widths = resolution * np.array([total_factor, *np.ones_like(statistics[1:])])
        # A frequent value is weak evidence, since it could have matched any of the three order statistics.
        tie_probabilities = len(order_statistics) * (data == cells).sum(axis=0) / counts
        match_probabilities = np.maximum(rounding_widths / (abs(cells - mean) + sd), tie_probabilities).clip(0, 1)
        is_match = abs(cells - statistics) <= ROUNDING_TOLERANCE * rounding_widths + RELATIVE_TOLERANCE * abs(cells)
        is_match &= cells != data[-1] + 1  # A row number that starts from 0 equals the count of the rows above.
        odds = np.where(is_match, match_probabilities, MISMATCH_FACTOR)
        # A total is still suspect if it includes subtotals or predates an edit.
        is_near_total = abs(np.log(cells / total)) < MAX_TOTAL_LOG_RATIO
        is_near_total &= abs(cells) > MAX_MAGNITUDE_RATIO * abs(order_statistics).max(axis=0)
        odds[0, is_near_total & ~is_match[0]] = NEAR_TOTAL_ODDS
        # A row may mix totals, counts and means.
        row_odds = np.append(odds.prod(axis=1), (2 * odds[:3].min(axis=0)).prod())
    is_full_match = np.append(is_match.all(axis=1), is_match[:3].any(axis=0).all())
    return min(row_odds.min(), MISMATCH_FACTOR), bool((is_full_match & (row_odds < CERTAIN_ODDS)).any())
