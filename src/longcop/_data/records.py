"""The saved data of a fit. Design matrices are not stored: the formula is evaluated again, and its columns checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from longcop._base.aliases import FloatArray, IndexArray
from longcop._base.label_codec import (
    decode_index,
    decode_label,
    decode_values,
    encode_index,
    encode_label,
    encode_values,
)
from longcop._base.records import NonFiniteArray, Record
from longcop._data.design_matrix import DesignMatrix
from longcop._data.frame import Column
from longcop._data.panel import Panel
from longcop._data.time_encoder import TimeEncoder

_MOMENT_TOLERANCE = 1e-8
"""The allowed error in a column's moments, relative to its root mean square."""


@dataclass(frozen=True)
class TimeEncoderRecord(Record):
    origin: Any
    whole_days: bool


@dataclass(frozen=True)
class ColumnRecord(Record):
    name: str
    values: Any
    calendar: TimeEncoderRecord | None

    @classmethod
    def from_column(cls, name: str, column: Column) -> Self:
        encoder = column.time_encoder
        encoder_record = TimeEncoderRecord(encode_label(encoder.origin), bool(encoder.whole_days)) if encoder else None
        return cls(name, encode_values(_remove_unused_categories(column.values)), encoder_record)

    def to_column(self, row_count: int) -> Column:
        values = decode_values(self.values)
        self.check_field("values", values.shape == (row_count,), f"{row_count} values")
        if self.calendar is None:
            return Column(self.name, values)
        origin = decode_label(self.calendar.origin)
        self.calendar.check_field("origin", isinstance(origin, pd.Timestamp | None), "a datetime or null")
        return Column(self.name, values, TimeEncoder(origin, self.calendar.whole_days))


@dataclass(frozen=True)
class DesignRecord(Record):
    """A design matrix's column names and moments, which reveal a change in the formula's meaning."""

    names: list[str]
    moments: NonFiniteArray

    def check_matrix(self, matrix: DesignMatrix) -> None:
        moments = _compute_moments(matrix)
        self.check_field("names", self.names == matrix.names, f"the formula's columns {matrix.names[:20]}")
        self.check_shape("moments", *moments.shape)
        is_close = (np.abs(self.moments - moments) <= _MOMENT_TOLERANCE * moments[1]).all()
        self.check_field("moments", is_close, "the moments of the formula's columns")


@dataclass(frozen=True)
class PanelRecord(Record):
    y: FloatArray
    columns: list[ColumnRecord]
    rows: IndexArray
    index: dict[str, Any]
    offsets: IndexArray
    subjects: dict[str, Any]
    subject_codes: IndexArray
    time: FloatArray
    design: list[DesignRecord]

    @classmethod
    def from_panel(
        cls, panel: Panel, y: FloatArray, matrices: Sequence[DesignMatrix], used_rows: IndexArray | None
    ) -> Self:
        """Build the record of `panel`, the response `y` and the design `matrices`.

        `used_rows` are the frame rows whose index labels are saved, by default `panel.rows`.
        """
        index = panel.frame_index
        if not isinstance(index, pd.RangeIndex):
            index = index.take(select_stored_rows(len(index), panel.rows if used_rows is None else used_rows))
        return cls(
            y=y,
            columns=[ColumnRecord.from_column(name, column) for name, column in panel.columns.items()],
            rows=panel.rows,
            index=encode_index(_remove_unused_categories(index)),
            offsets=panel.offsets,
            subjects=encode_index(panel.subjects),
            subject_codes=panel.subject_codes,
            time=panel.time,
            design=[DesignRecord(matrix.names, _compute_moments(matrix)) for matrix in matrices],
        )

    def to_panel(self, subject: str, time: str | None, covariates: Sequence[str]) -> Panel:
        self.check_shape("y", None)
        row_count, index, subjects = len(self.y), decode_index(self.index), decode_index(self.subjects)
        self.check_shape("rows", row_count)
        self.check_shape("offsets", len(subjects) + 1)
        self.check_shape("subject_codes", len(subjects))
        self.check_shape("time", row_count if time else 0)
        self.check_field("rows", self.rows.min() >= 0 and self.rows.max() < len(index), "positions in the index")
        is_partition = (self.offsets[0], self.offsets[-1]) == (0, row_count) and (np.diff(self.offsets) > 0).all()
        self.check_field("offsets", is_partition, f"values that increase from 0 to {row_count}")
        is_increasing = (np.diff(self.subject_codes, prepend=-1, append=len(index)) > 0).all()
        self.check_field("subject_codes", is_increasing, f"increasing values below {len(index)}")
        self.check_field("subjects", subjects.is_unique and subjects.name == subject, f"unique values of {subject!r}")
        columns = {record.name: record.to_column(row_count) for record in self.columns}
        self.check_field("columns", set(covariates) <= set(columns), f"the model's columns {list(covariates)}")
        return Panel(columns, self.rows, index, self.offsets, subjects, self.subject_codes, self.time, time)

    def check_matrices(self, matrices: Sequence[DesignMatrix]) -> None:
        self.check_field("design", len(self.design) == len(matrices), f"{len(matrices)} matrices")
        for record, matrix in zip(self.design, matrices, strict=True):
            record.check_matrix(matrix)


def _remove_unused_categories(values: Any) -> Any:
    """Remove the unused categories of `values`, which could reveal the ids of subjects who were filtered out."""
    if isinstance(values, pd.MultiIndex):
        index = values.remove_unused_levels()
        return index.set_levels([_remove_unused_categories(level) for level in index.levels])
    return values.remove_unused_categories() if isinstance(values, pd.Categorical | pd.CategoricalIndex) else values


def select_stored_rows(row_count: int, used_rows: IndexArray) -> IndexArray:
    """Return `arange(row_count)` with each index not in `used_rows` replaced by `used_rows[0]`.

    Selecting these rows preserves the frame's length without saving any data from unused rows.
    """
    positions = np.full(row_count, used_rows[0])
    positions[used_rows] = used_rows
    return positions


def _compute_moments(matrix: DesignMatrix) -> FloatArray:
    """Return the mean and the root mean square of each column of `matrix`, as two rows."""
    values = matrix.values
    return np.array([values.mean(axis=0), np.sqrt(np.einsum("ij,ij->j", values, values) / len(values))])
