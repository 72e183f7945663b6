"""Dates and durations as numbers of days."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from longcop._base.aliases import FloatArray
from longcop._base.exceptions import DataError

_DAY = pd.Timedelta(days=1)


@dataclass(frozen=True)
class TimeEncoder:
    """Converts dates to days since `origin`, a column's earliest date. For durations, `origin` is None."""

    origin: pd.Timestamp | None
    whole_days: bool = False
    """Whether every date is a midnight. Days are then counted in local time, ignoring daylight saving changes."""

    @classmethod
    def from_values(cls, values: Any) -> TimeEncoder | None:
        """Return an encoder for `values`, or None unless they are dates or durations."""
        kind = pd.api.types.infer_dtype(values, skipna=True) if values.dtype == object else values.dtype.kind
        if kind in ("m", "timedelta"):
            return cls(None)
        if kind not in ("M", "date", "datetime"):
            return None
        dates = _to_datetime_index(values).dropna()
        return cls(dates.min() if len(dates) else pd.Timestamp(0), dates.is_normalized)

    @property
    def kind(self) -> str:
        if self.origin is None:
            return "durations"
        return "dates with a time zone" if self.origin.tz else "dates"

    @property
    def unit(self) -> str:
        if self.origin is None:
            return "days"
        return f"days since {self.origin.date() if self.whole_days else self.origin}"

    def to_days(self, values: Any) -> FloatArray:
        if self.origin is None:
            return np.asarray(pd.TimedeltaIndex(values) / _DAY)
        dates, origin = _to_datetime_index(values), self.origin
        if origin.tz and self.whole_days:
            dates, origin = dates.tz_convert(origin.tz).tz_localize(None), origin.tz_localize(None)
        return np.asarray((dates - origin) / _DAY)

    def from_days(self, days: FloatArray) -> Any:
        """Convert `days` to dates or durations. This is the inverse of `to_days`."""
        elapsed = pd.to_timedelta(days, unit="D")
        if self.origin is None:
            return elapsed
        if self.origin.tz and self.whole_days:
            local_times = self.origin.tz_localize(None) + elapsed
            return local_times.tz_localize(self.origin.tz, np.zeros(len(days), bool), "shift_forward")
        return self.origin + elapsed


def _to_datetime_index(values: Any) -> pd.DatetimeIndex:
    try:
        return pd.DatetimeIndex(values)
    except (TypeError, ValueError) as error:
        raise DataError(f"A date column cannot be converted to a single datetime type: {error}") from None
