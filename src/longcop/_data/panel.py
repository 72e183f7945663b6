"""The complete rows of a frame, sorted by subject and time."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from longcop._base.aliases import AnyIndex, FloatArray, FloatSeries, IndexArray
from longcop._base.exceptions import DataError, RepeatedTimeError, RowError
from longcop._base.messages import Private
from longcop._data.frame import Column, Frame
from longcop._native import core


@dataclass(frozen=True, eq=False)
class Panel:
    """The complete rows of a frame, sorted by subject and time. It shares no column memory with the user's data.

    Subject i has the sorted rows from `offsets[i]` to `offsets[i + 1]`.
    """

    columns: Mapping[str, Column]
    rows: IndexArray
    """Each sorted row's position in the frame."""
    frame_index: AnyIndex
    offsets: IndexArray
    subjects: AnyIndex
    subject_codes: IndexArray
    """Each subject's index among all the frame's subjects, ascending."""
    time: FloatArray
    """Each sorted row's time, or an empty array if there is no time column."""
    time_name: str | None

    @classmethod
    def from_frame(cls, frame: Frame, names: Iterable[str], subject: str, time: str | None) -> Panel:
        """Build a panel from the rows of `frame` that have `subject`, `time` and every column in `names`."""
        used_columns = {name: frame[name] for name in (subject, *([time] if time else []), *names)}
        ids = used_columns[subject].labels
        complete_rows = _find_complete_rows(used_columns.values(), len(frame.index))
        times = np.empty(0)
        if time:
            with annotate_row_errors(lambda row: f"Row {frame.index[complete_rows[row]]}"):
                times = used_columns[time].take(complete_rows).to_numbers()
        order, offsets = core.order_rows(ids.codes[complete_rows], times)
        rows = complete_rows[order]
        codes = ids.codes[rows[offsets[:-1]]]
        columns = {name: column.take(rows) for name, column in used_columns.items()}
        subjects = ids.levels[codes].rename(subject)
        return cls(columns, rows, frame.index, offsets, subjects, codes, times[order] if time else times, time)

    def take(self, rows: IndexArray) -> Panel:
        """Return a panel of the sorted rows with indices `rows`, which must be ascending."""
        subject_indices = np.searchsorted(self.offsets, rows, side="right") - 1
        first_rows = np.flatnonzero(np.diff(subject_indices, prepend=-1))
        return replace(
            self,
            columns={name: column.take(rows) for name, column in self.columns.items()},
            rows=self.rows[rows],
            offsets=np.append(first_rows, len(rows)),
            subjects=self.subjects[subject_indices[first_rows]],
            subject_codes=self.subject_codes[subject_indices[first_rows]],
            time=self.time[rows] if self.time_name else self.time,
        )

    @property
    def clusters(self) -> IndexArray:
        """Each subject's cluster, for sandwich estimators and resampling. Empty means one cluster per subject."""
        return np.empty(0, np.intp)

    @property
    def n_dropped(self) -> int:
        return len(self.frame_index) - len(self.rows)

    @property
    def time_unit(self) -> str | None:
        """The unit of `time` if the column has dates or durations, and otherwise None."""
        return self.columns[self.time_name].unit if self.time_name else None

    @property
    def summary_fields(self) -> dict[str, str]:
        """The fields of a summary that give the time unit and the row and subject counts."""
        return {
            **({"Time": f"{self.time_name}, in {self.time_unit}"} if self.time_unit else {}),
            "Data": f"{len(self.rows):,} rows of {len(self.subjects):,} subjects; {self.n_dropped:,} rows dropped",
        }

    def find_subject_index(self, subject: object) -> int:
        """Return the index of the id `subject` in `subjects`. Raise a DataError if it is absent."""
        (index,) = self.subjects.get_indexer(pd.Index([subject])) if isinstance(subject, Hashable) else [-1]
        if index < 0:
            description = f"{subject!r}. Its first ids are {self.subjects[:3].tolist()}"
            raise DataError(t"The fit has no subject {Private(description, 'with the given id')}.")
        return int(index)

    @contextmanager
    def annotate_row_errors(self) -> Iterator[None]:
        """Convert a `RowError` in the block to a DataError that names the row, its subject and its time."""

        def describe_row(row: int) -> str:
            subject = self.subjects[int(np.searchsorted(self.offsets, row, side="right")) - 1]
            time_text = f", time {self.columns[self.time_name].values[row]}" if self.time_name else ""
            return f"Row {self.frame_index[self.rows[row]]} (subject {subject}{time_text})"

        with annotate_row_errors(describe_row):
            try:
                yield
            except RepeatedTimeError as error:
                reason = t"Another row has the same {self.subjects.name!r} and {self.time_name!r}. {error.message}"
                raise RowError(reason, error.row) from None

    def sort_values(self, values: FloatArray, name: str) -> FloatArray:
        """Select the panel's rows, in sorted order, from `values`, which has one element per row of the frame.

        The selected values must be finite. `name` is the parameter name for error messages.
        """
        if values.shape != (len(self.frame_index),):
            raise DataError(
                f"{name} needs a value for each of the {len(self.frame_index):,} rows, not shape {values.shape}."
            )
        values = values[self.rows]
        if not np.isfinite(values).all():
            with self.annotate_row_errors():
                raise RowError(
                    f"{name} is not finite. For missing values, use the model's own fit.",
                    int(np.isfinite(values).argmin()),
                )
        return values

    def compute_time_gaps(self) -> FloatArray:
        """Return the time differences between consecutive rows within each subject."""
        return np.delete(np.diff(self.time), self.offsets[1:-1] - 1)

    def to_series(self, values: FloatArray, name: str) -> FloatSeries:
        """Return `values`, one per sorted row, as a Series in the frame's row order and with its index labels."""
        return self.restore_index(self.to_frame({name: values}))[name]

    def to_frame(self, columns: Mapping[str, Any]) -> pd.DataFrame:
        """Return `columns` of the sorted rows as a DataFrame in the frame's row order, indexed by row position."""
        return pd.DataFrame(dict(columns), index=self.rows).sort_index()

    def restore_index(self, table: pd.DataFrame) -> pd.DataFrame:
        """Replace the row positions that index `table` with the frame's index labels."""
        return table.set_axis(self.frame_index[table.index])


def _find_complete_rows(columns: Iterable[Column], row_count: int) -> IndexArray:
    missing_masks = {column.name: column.find_missing() for column in columns}
    complete_rows = np.flatnonzero(~np.logical_or.reduce(list(missing_masks.values())))
    if len(complete_rows):
        return complete_rows
    if row_count == 0:
        raise DataError("The data have no rows.")
    counts = ", ".join(
        f"{name!r} in {is_missing.sum():,}" for name, is_missing in missing_masks.items() if is_missing.any()
    )
    raise DataError(f"No row is complete. Of {row_count:,} rows, values are missing for {counts}.")


@contextmanager
def remap_row_errors(source_rows: IndexArray) -> Iterator[None]:
    """Re-raise a `RowError` in the block with its row index mapped through `source_rows`."""
    try:
        yield
    except RowError as error:
        raise RowError(error.message, source_rows[error.row]) from None


@contextmanager
def annotate_row_errors(describe_row: Callable[[int], str]) -> Iterator[None]:
    """Convert a `RowError` in the block to a DataError whose message begins with `describe_row(row)`."""
    try:
        yield
    except RowError as error:
        raise DataError(t"{Private(f'{describe_row(error.row)}: ')}{error.message}") from None
