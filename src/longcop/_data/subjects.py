"""Checks that the id column identifies subjects, and that no rows are dropped because a blank means 'as above'."""

import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from longcop._base.aliases import BoolArray, IndexArray
from longcop._base.exceptions import PACKAGE_PREFIXES, DataError, SubjectIdWarning
from longcop._data.frame import Frame
from longcop._data.panel import Panel

MIN_FILL_DOWN_SUBJECTS = 3
MAX_INSPECTED_SUBJECTS = 300
MAX_INSPECTED_COLUMNS = 100
MIN_COVARIATE_VALUES = 5
MIN_SINGLE_ROW_FRACTION = 0.9
"""The fraction of subjects with exactly one value in a column at which its blanks are taken to mean 'as above'."""
MIN_DISTINCT_VISIT_FRACTION = 0.98
"""The fraction of rows that a column must make unique by id and time to count as separating subjects."""


def check_missing_values(frame: Frame, panel: Panel, covariates: Sequence[str], outcomes: Sequence[str]) -> None:
    """Raise a DataError if the id or one of `covariates` is present in only one row of each subject.

    Otherwise, warn if rows that have all `outcomes` have no id.
    """
    if not panel.n_dropped:
        return
    subject = str(panel.subjects.name)
    has_outcome = ~np.logical_or.reduce([frame[name].find_missing() for name in outcomes])
    ids = frame[subject].labels.codes
    for name in dict.fromkeys([subject, *covariates]):
        is_missing = frame[name].find_missing()
        if not (dropped_ids := ids[is_missing & has_outcome]).size:
            continue
        row_counts = np.bincount(ids[~is_missing & (ids >= 0)], minlength=ids.max() + 1)
        dropped_count = (
            len(dropped_ids) if name == subject else np.count_nonzero(row_counts[dropped_ids[dropped_ids >= 0]])
        )
        subject_count = np.count_nonzero(row_counts)
        has_single_rows = np.sum(row_counts == 1) >= MIN_SINGLE_ROW_FRACTION * subject_count
        if MIN_FILL_DOWN_SUBJECTS <= subject_count <= 2 * dropped_count and has_single_rows:
            raise DataError(
                f"Column {name!r} has a value in only one row of each subject, so {dropped_count:,} rows with an "
                "outcome would be dropped. If a blank means 'as above', fill it down, for example with pandas' ffill. "
                "Otherwise drop those rows first."
            )
        if name == subject:
            message = f"{dropped_count:,} rows with an outcome have no {subject!r}, and are dropped."
            warnings.warn(message, SubjectIdWarning, skip_file_prefixes=PACKAGE_PREFIXES)


def warn_about_reused_ids(
    frame: Frame, panel: Panel, outcomes: Sequence[str], random_term_columns: Collection[str]
) -> None:
    """Warn if one id seems to cover several subjects, as when each site numbers its subjects from 1.

    A column in `random_term_columns` is declared to vary within a subject, so it is not evidence of reuse.
    """
    subject, time = str(panel.subjects.name), panel.time_name
    ids = frame[subject].labels.codes
    is_suspect = np.zeros(len(frame[subject].labels.levels), bool)
    if time and not (time_gaps := panel.compute_time_gaps()).all():
        is_suspect[np.repeat(panel.subject_codes, np.diff(panel.offsets) - 1)[time_gaps == 0]] = True
    if not (has_ties := is_suspect.any()):
        # The sites' data are usually concatenated, which gives a reused id several runs of consecutive rows.
        is_run_end = ids[1:] != ids[:-1]
        if not len(is_suspect) <= np.count_nonzero(is_run_end) < len(ids) / 2:
            return
        is_suspect = np.bincount(np.append(ids[:-1][is_run_end], ids[-1]) + 1)[1:] > 1
    has_frequent_ties = has_ties and 3 * is_suspect.sum() >= len(panel.subjects)
    suspect_rows, other_rows = (_select_rows(panel, ids, is_selected) for is_selected in (is_suspect, ~is_suspect))
    if not len(suspect_rows):
        return
    codes = _encode_columns(frame, np.append(suspect_rows, other_rows), {subject, *outcomes})
    suspect_codes = {name: values[: len(suspect_rows)] for name, values in codes.items()}
    suspect_ids, other_ids = ids[suspect_rows], ids[other_rows]

    # A covariate such as age is not constant within an id that covers several subjects.
    has_subject_covariate = any(
        MIN_COVARIATE_VALUES <= _count_distinct(values) < _count_distinct(suspect_ids)
        and _is_constant_within(suspect_ids, values)
        for values in suspect_codes.values()
    )
    if has_subject_covariate:
        return
    # A separating column splits the rows of the suspect ids into blocks, and is constant within the other ids.
    separating_columns = []
    for name in sorted(codes.keys() - {time}, key=lambda name: (codes[name].max(), name)):
        blocks, other_values = _combine_codes(suspect_ids, suspect_codes[name]), codes[name][len(suspect_rows) :]
        has_blocks = _count_distinct(suspect_ids) < blocks.max() + 1 <= len(blocks) / 2
        if not has_blocks or not _is_constant_within(other_ids, other_values):
            continue
        if has_ties:
            visits = _combine_codes(blocks, frame[str(time)].take(suspect_rows).labels.codes)
            is_reused = bool(visits.max() + 1 >= MIN_DISTINCT_VISIT_FRACTION * len(visits))
        else:
            is_reused = _has_block_covariate(suspect_ids, suspect_codes[name], list(suspect_codes.values()))
        separating_columns += [name] * is_reused
    if any(name in random_term_columns for name in separating_columns):
        return
    if separating_columns:
        names = " or ".join(map(repr, separating_columns[:3]))
        _issue_reused_id_warning(
            subject, f"Rows with one {subject!r} may be different subjects, which differ in {names}."
        )
    elif has_frequent_ties:
        _issue_reused_id_warning(
            subject, f"{is_suspect.sum():,} ids in {subject!r} have more than one row at the same {time!r}."
        )


def _issue_reused_id_warning(subject: str, evidence: str) -> None:
    warnings.warn(
        f"{evidence} If ids are reused, as when each site numbers its own subjects, the fit merges different subjects: "
        f"make {subject!r} unique, for example by joining it with the site. If they are not, ignore this warning.",
        SubjectIdWarning,
        skip_file_prefixes=PACKAGE_PREFIXES,
    )


def _select_rows(panel: Panel, ids: IndexArray, is_selected: BoolArray) -> IndexArray:
    """Return the frame positions of the used rows of the first `MAX_INSPECTED_SUBJECTS` ids that are selected."""
    return np.asarray(panel.rows[(is_selected & (is_selected.cumsum() <= MAX_INSPECTED_SUBJECTS))[ids[panel.rows]]])


def _encode_columns(frame: Frame, rows: IndexArray, excluded: Collection[str]) -> dict[str, IndexArray]:
    """Return each column's values at `rows` as codes from 0. Columns that cannot serve as labels are skipped."""
    codes = {}
    for name in islice((name for name in frame.names if name not in excluded), MAX_INSPECTED_COLUMNS):
        with suppress(DataError):
            codes[name] = frame[name].take(rows).labels.codes + 1
    return codes


def _has_block_covariate(ids: IndexArray, sites: IndexArray, columns: Sequence[IndexArray]) -> bool:
    """Return whether one of `columns`, such as age, is constant within each (id, site), and none is within each id."""
    varying_columns, blocks = [values for values in columns if values.min() < values.max()], _combine_codes(ids, sites)
    return not any(_is_constant_within(ids, values) for values in varying_columns) and any(
        _count_distinct(values) >= MIN_COVARIATE_VALUES and _is_constant_within(blocks, values)
        for values in varying_columns
        if not _is_constant_within(sites, values)
    )


def _combine_codes(first: IndexArray, second: IndexArray) -> IndexArray:
    """Return a code from 0 for each distinct pair of `first` and `second`."""
    return np.unique(first * (second.max(initial=0) + 1) + second, return_inverse=True)[1]


def _count_distinct(codes: IndexArray) -> int:
    return len(np.unique(codes))


def _is_constant_within(keys: IndexArray, values: IndexArray) -> bool:
    """Return whether `values` is constant within each group of equal `keys`."""
    return _count_distinct(_combine_codes(keys, values)) == _count_distinct(keys)
