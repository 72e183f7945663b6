"""Access to the columns of a user's data frame as numbers or labels. Only this module depends on the frame library."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
lazy import pyarrow as pa

from longcop._base.aliases import AnyIndex, AnySeries, BoolArray, FloatArray, IndexArray
from longcop._base.exceptions import DataError, RowError
from longcop._base.messages import Advice, MessageLike, Option
from longcop._data.time_encoder import TimeEncoder

MAX_ROWS = 100_000_000
_MAX_LISTED_COLUMNS = 12
_NUMBER_TYPES = ("integer", "floating", "mixed-integer-float", "decimal", "boolean")
_DATE_PATTERN = re.compile(r"\d{1,4}[-/.]\w{1,3}[-/.]\d{1,4}")
_CENSORED_PATTERN = re.compile(
    r"(?i)\s*([<>\u2264\u2265].*|[ab]lq|[ab]ql|[ab]?[lu]?lo[dq]|bdl"
    r"|(below|above) .*|undetect.*|not detected|non-?detect.*)\s*"
)
_NUMBER_PATTERN = re.compile(r"\s*[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?\s*")


@dataclass(frozen=True)
class Labels:
    """A categorical column. `codes` has each row's index into `levels`, or -1 for a missing value."""

    codes: IndexArray
    levels: AnyIndex

    @classmethod
    def from_values(cls, values: Any) -> Labels:
        """Factorize `values`, treating blank text as missing.

        The levels are the observed values, sorted or in the category order of a categorical.
        """
        codes, uniques = pd.factorize(values, sort=True)
        levels = pd.Index(uniques.astype(uniques.categories.dtype) if isinstance(uniques, pd.Categorical) else uniques)
        if levels.dtype.kind in "OU":
            is_blank = np.array([isinstance(level, str) and not level.strip() for level in levels.tolist()], bool)
            if is_blank.any():
                return cls(codes, levels).filter_levels(~is_blank)
        return cls(codes, levels)

    def recode(self, levels: AnyIndex, name: str) -> Labels:
        """Return the same labels with codes that index `levels`. The labels must have no missing values.

        A label that is not in `levels` raises a RowError that names the column `name`.
        """
        codes = levels.get_indexer(self.levels)[self.codes]
        if (codes < 0).any():
            row = int(codes.argmin())
            unknown_label = self.levels.tolist()[self.codes[row]]
            raise RowError(f"{name} is {unknown_label!r}, which is not among its levels {levels[:20].tolist()}.", row)
        return Labels(codes, levels)

    def group_rows(self) -> tuple[IndexArray, IndexArray]:
        """Return the row indices stably sorted by level, and the `len(levels) + 1` offsets of the levels in them."""
        compact_codes = self.codes.astype(np.min_scalar_type(len(self.levels)))  # NumPy radix-sorts small integers.
        return np.argsort(compact_codes, kind="stable"), np.append(
            0, np.bincount(self.codes, minlength=len(self.levels)).cumsum()
        )

    def filter_levels(self, is_retained: BoolArray) -> Labels:
        """Return the labels with only the levels where `is_retained` is true. The other rows become missing."""
        new_codes = np.append(np.where(is_retained, np.cumsum(is_retained) - 1, -1), -1)
        return Labels(new_codes[self.codes], self.levels[is_retained])


class Column:
    """A named column. An invalid value raises a `RowError` with its index in `values`."""

    def __init__(self, name: str, values: Any, time_encoder: TimeEncoder | None = None) -> None:
        self.name = name
        self.values = values  # A NumPy array or a pandas extension array.
        self.time_encoder = time_encoder  # None unless the values are dates or durations.

    def take(self, rows: IndexArray) -> Column:
        return Column(self.name, self.values.take(rows), self.time_encoder)

    @property
    def unit(self) -> str | None:
        return self.time_encoder.unit if self.time_encoder else None

    @cached_property
    def is_numeric(self) -> bool:
        if self.time_encoder:
            return True
        if self.values.dtype == object:
            return pd.api.types.infer_dtype(self.values, skipna=True) in _NUMBER_TYPES
        return self.values.dtype.kind in "biuf"

    @property
    def is_logical(self) -> bool:
        return pd.api.types.infer_dtype(self.values) == "boolean"

    @cached_property
    def labels(self) -> Labels:
        try:
            return Labels.from_values(self.values)
        except (TypeError, NotImplementedError) as error:
            raise DataError(f"Column {self.name!r} holds values that cannot serve as labels: {error}.") from None

    def find_missing(self) -> BoolArray:
        return np.asarray(pd.isna(self.values)) if self.is_numeric else self.labels.codes < 0

    def to_numbers(self) -> FloatArray:
        """Return the values as floats, with dates and durations in days. All must be present and finite."""
        if not self.is_numeric:
            raise self._make_non_numeric_error("must be numeric")
        numbers = (
            self.time_encoder.to_days(self.values) if self.time_encoder else np.asarray(self.values, dtype=np.float64)
        )
        check_finite(numbers, f"Column {self.name!r}")
        return numbers

    def from_numbers(self, numbers: FloatArray) -> Any:
        """Invert `to_numbers`: convert `numbers` to dates or durations if the column has that type."""
        return self.time_encoder.from_days(numbers) if self.time_encoder else numbers

    def to_numbers_or_labels(self) -> FloatArray | Labels:
        """Return floats for a numeric column, and labels otherwise.

        Text that is mostly numbers raises a DataError, because it is probably a numeric column that was misparsed.
        """
        if self.is_numeric or self.values.dtype.kind == "c":
            return self.to_numbers()
        if not isinstance(self.values, pd.Categorical) and self._is_mostly_numeric_text():
            raise self._make_non_numeric_error(
                f"looks numeric. If it is a category, write C({self.name}). Otherwise it must be numeric"
            )
        return self.labels

    def _is_mostly_numeric_text(self) -> bool:
        """Return whether at least half of the rows, or most of the levels, are numbers stored as text.

        The levels are tested too, because a missing-value code may fill most of the rows.
        """
        is_numeric_level = np.array(
            [bool(_NUMBER_PATTERN.fullmatch(str(level))) for level in self.labels.levels.tolist()], bool
        )
        return bool(
            is_numeric_level.any()
            and (is_numeric_level[self.labels.codes].mean() >= 0.5 or is_numeric_level.mean() > 0.5)
        )

    def _make_non_numeric_error(self, requirement: str) -> DataError:
        prefix = f"Column {self.name!r} {requirement}"
        if self.values.dtype.kind == "c":
            return DataError(f"{prefix}, but its type is {self.values.dtype}. Convert it to numbers.")
        parsed = pd.to_numeric(np.asarray(self.labels.levels, dtype=object), errors="coerce")
        is_unparsable = np.asarray(pd.isna(parsed))[self.labels.codes]
        if not is_unparsable.any():
            advice = Advice(python="Convert it", command="Give it --type COLUMN=number")
            return DataError(t"{prefix}, but its numbers are stored as text or categories. {advice}.")
        row = int(is_unparsable.argmax())
        if is_unparsable.all():
            label = self.values[row]
            remedy = (
                "Convert dates with pandas.to_datetime"
                if _DATE_PATTERN.match(str(label))
                else "Map its levels to numbers"
            )
            return DataError(f"{prefix}, but it holds labels such as {label!r}. {remedy}.")
        return RowError(t"{prefix}, but it holds {self.values[row]!r}. {_suggest_correction(self.values[row])}", row)


def _suggest_correction(value: object) -> MessageLike:
    if _CENSORED_PATTERN.fullmatch(str(value)):
        return (
            "A value beyond a detection limit is censored, and dropping such rows biases the fit. Record the limit "
            "itself and use MedianModel.fit, which is unaffected while the median is inside the limits."
        )
    return (
        t"Replace it with its numeric value, such as 0. Only if nothing was measured, read it as missing "
        t"with {Option('missing')}; dropping low or high values biases the fit."
    )


def check_finite(values: FloatArray, description: str) -> None:
    """Raise a RowError at the first non-finite element of `values`. The message begins with `description`."""
    is_finite = np.isfinite(values)
    if not is_finite.all():
        row = int(is_finite.argmin())
        raise RowError(
            f"{description} must be finite, but is {values[row]}. Correct the data or make that value missing.", row
        )


def check_index(name: str, values: object, index: AnyIndex) -> None:
    """Raise a DataError if `values` is a Series of the same length as `index` but with a different index.

    Per-row values are matched by position, so a different index suggests that the rows are misaligned.
    """
    if isinstance(values, pd.Series) and len(values) == len(index) and not values.index.equals(index):
        raise DataError(f"{name} is a Series whose index is not the data's. Reorder it, or pass an array.")


class Frame:
    """A pandas, polars or other eager data frame. Each column is converted on first access, and cached."""

    def __init__(self, data: Any, fitted_columns: Mapping[str, Column] | None = None) -> None:
        """Wrap `data`. For new data, `fitted_columns` has the fitted columns, whose time encoders are reused."""
        self._fitted_columns = fitted_columns or {}
        self._data = (
            data if isinstance(data, pd.DataFrame) else nw.from_native(data, eager_only=True, pass_through=True)
        )
        if not isinstance(self._data, pd.DataFrame | nw.DataFrame):
            raise DataError(f"The data must be a pandas or polars DataFrame, not {type(data).__name__}.")
        if len(self._data) > MAX_ROWS:
            raise DataError(f"The data have {len(self._data):,} rows; the limit is {MAX_ROWS:,}.")
        self.index: AnyIndex = data.index if isinstance(data, pd.DataFrame) else pd.RangeIndex(len(self._data))
        self._columns: dict[str, Column] = {}

    def __getitem__(self, name: str) -> Column:
        if name not in self._columns:
            values = self._read_values(name)
            time_encoder = TimeEncoder.from_values(values)
            if fitted_column := self._fitted_columns.get(name):
                if (time_encoder and time_encoder.kind) != (
                    fitted_column.time_encoder and fitted_column.time_encoder.kind
                ):
                    kind = fitted_column.time_encoder.kind if fitted_column.time_encoder else "no dates or durations"
                    raise DataError(
                        f"Column {name!r} held {kind} in the fit, and must have the same type in the new data."
                    )
                time_encoder = fitted_column.time_encoder
            self._columns[name] = Column(name, values, time_encoder)
        return self._columns[name]

    @property
    def names(self) -> list[str]:
        return [name for name in self._data.columns if isinstance(name, str)]

    def __contains__(self, name: str) -> bool:
        return name in self._columns or name in self._data.columns

    def require_complete(self, names: Sequence[str]) -> dict[str, Column]:
        """Return the columns in `names`. Raise a RowError if any of them has a missing value."""
        for name in names:
            if (is_missing := self[name].find_missing()).any():
                raise RowError(f"{name!r} is missing. Fill it in, or drop the row.", int(is_missing.argmax()))
        return {name: self[name] for name in names}

    def _read_values(self, name: str) -> Any:
        if name not in self._data.columns:
            raise DataError(f"The data have no column {name!r}. {self._format_missing_column_hint(name)}")
        series = self._data[name]
        if isinstance(series, pd.DataFrame):
            raise DataError(f"The data have more than one column called {name!r}. Rename or drop the others.")
        if isinstance(series, pd.Series):
            if isinstance(series.dtype, pd.ArrowDtype):
                series = _convert_arrow_series(series)
            return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array
        if series.dtype.is_nested() or series.dtype in (nw.Int128, nw.UInt128):
            raise DataError(f"Column {name!r} has type {series.dtype}. Convert it to numbers or text.")
        if isinstance(series.dtype, nw.Enum):
            return pd.Categorical(series.to_numpy(), series.dtype.categories)
        if series.dtype == nw.Categorical:
            return pd.Categorical(series.to_numpy())
        if series.dtype.is_integer() and series.null_count():  # Floats would merge large integer ids.
            return pd.arrays.IntegerArray(series.fill_null(0).to_numpy(), series.is_null().to_numpy())
        if isinstance(series.dtype, nw.Datetime) and series.dtype.time_zone:
            return pd.DatetimeIndex(series.to_numpy(), tz="UTC").tz_convert(series.dtype.time_zone).array
        return series.to_numpy()

    def _format_missing_column_hint(self, name: str) -> str:
        if name in self.index.names:
            return "It is in the index: call reset_index() first."
        return suggest_column(name, self._data.columns)


def _convert_arrow_series(series: AnySeries) -> AnySeries:
    """Convert `series` to a pandas dtype, so that dictionaries keep their order and NaN counts as missing."""
    values = pa.chunked_array(pa.array(series))
    if pa.types.is_integer(values.type) and values.null_count:  # Floats would merge large integer ids.
        integers = pd.arrays.IntegerArray(values.fill_null(0).to_numpy(), values.is_null().to_numpy())
        return pd.Series(integers)
    if pa.types.is_boolean(values.type):
        return series.astype("boolean")
    return pd.Series(values.to_pandas(date_as_object=False))


def suggest_column(name: str, columns: Iterable[Any]) -> str:
    """Return a hint for an error message: the closest match to `name` in `columns`, or else the first columns."""
    names = {str(column).strip().lower(): column for column in columns}
    if matches := get_close_matches(name.lower(), names, n=1):
        return f"Did you mean {names[matches[0]]!r}?"
    return f"The first columns are {list(names.values())[:_MAX_LISTED_COLUMNS]}."


def ensure_frame(data: Any) -> Frame:
    return data if isinstance(data, Frame) else Frame(data)
