"""The true parameter values of a scenario, and the extraction of their estimates from an estimator's result."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from longcop._base.aliases import AnyIndex, FloatArray, FloatSeries
from longcop._base.exceptions import DataError, ModelError
from longcop._base.result import Result
from longcop._base.validation import to_float_array, validate_real

SCALAR_COLUMNS = ("estimate", "se", "lower", "upper")
CURVE_COLUMNS = ("error", "squared_error", "covered", "length")
_COLUMN_ALIASES = {"mean": "estimate", "sd": "se", "hdi_lower": "lower", "hdi_upper": "upper"}
MISSING_ROW = np.full(4, np.nan)


@dataclass(frozen=True, eq=False)
class Truth:
    """The true values of one scenario by parameter name. A curve is a Series indexed by its evaluation points."""

    values: dict[str, float | FloatSeries]

    @classmethod
    def from_mapping(cls, mapping: Any) -> Truth:
        if not isinstance(mapping, Mapping | pd.Series) or len(mapping) == 0:
            raise ModelError(f"truth must map one or more parameter names to their values; got {mapping!r:.60}.")
        values: dict[str, Any] = {}
        for name, value in mapping.items():
            if callable(value):
                raise ModelError(
                    f"truth[{name!r}] is callable. Pass a curve as a Series indexed by its evaluation points."
                )
            is_curve = isinstance(value, pd.Series)
            values[str(name)] = value.astype(float) if is_curve else validate_real(f"The truth of {name!r}", value)
            if np.size(value) == 0 or not np.isfinite(to_float_array(str(name), value)).all():
                raise ModelError(f"The truth of {name!r} must be finite.")
        return cls(values)

    @cached_property
    def is_curve(self) -> list[bool]:
        """Whether each entry of `values` is a curve."""
        return [isinstance(value, pd.Series) for value in self.values.values()]

    def extract_estimates(self, result: Any, confidence_level: float) -> FloatArray:
        """Return one row of `SCALAR_COLUMNS` or `CURVE_COLUMNS` per parameter, with NaN if it is not in `result`."""
        scalar_names = [name for name, is_curve in zip(self.values, self.is_curve, strict=True) if not is_curve]
        rows = _extract_scalars(result, scalar_names, confidence_level) if scalar_names else {}
        for name, value in self.values.items():
            if (
                isinstance(value, pd.Series)
                and (curve := _extract_curve(result, name, value.index, confidence_level)) is not None
            ):
                rows[name] = _compute_curve_errors(curve, np.asarray(value, np.float64), name)
            if name in rows and not np.isfinite(rows[name][0]):
                raise DataError(f"The estimate of {name} is {rows[name][0]}.")
        return np.array([rows.get(name, MISSING_ROW) for name in self.values])


def _extract_scalars(result: Any, names: list[str], confidence_level: float) -> dict[str, FloatArray]:
    """Return a row of `SCALAR_COLUMNS` by parameter name, for at least those of `names` that `result` reports."""
    if isinstance(result, Result) and (intervals := result._compute_intervals(names, confidence_level)) is not None:
        return intervals
    if isinstance(result, Mapping | pd.Series):
        return {name: np.append(validate_real(name, result[name]), MISSING_ROW[1:]) for name in names if name in result}
    table = _extract_table(result, names, confidence_level).rename(columns=_COLUMN_ALIASES)
    if "estimate" not in table or not table.index.is_unique:
        raise ModelError("An estimator's table must have the column 'estimate' and exactly one row per parameter.")
    return dict(zip(table.index, table.reindex(columns=SCALAR_COLUMNS).to_numpy(float), strict=True))


def _extract_table(result: Any, names: list[str], confidence_level: float) -> pd.DataFrame:
    """Return the parameter table of `result`.

    A longcop result computes variance intervals only if `names` requests them, since they may take many refits.
    """
    if isinstance(result, pd.DataFrame):
        return result
    if isinstance(result, Result):
        return result._tabulate(names, confidence_level)
    if not callable(getattr(result, "table", None)):
        raise ModelError(f"An estimator must return a result, a DataFrame or a mapping, not a {type(result).__name__}.")
    return pd.DataFrame(result.table(confidence_level))


def _extract_curve(result: Any, name: str, points: AnyIndex, confidence_level: float) -> pd.DataFrame | None:
    """Return the estimates of the curve `name` at `points`, or None if `result` has no such curve."""
    if isinstance(result, Mapping):
        if (curve := result.get(name)) is None:
            return None
        table = curve if isinstance(curve, pd.DataFrame) else pd.DataFrame({"estimate": curve})
        is_indexed_by_points = (
            isinstance(curve, pd.Series | pd.DataFrame) and points.is_unique and set(table.index) == set(points)
        )
        return table.loc[points] if is_indexed_by_points else table
    return result._evaluate_curve(name, points, confidence_level) if isinstance(result, Result) else None


def _compute_curve_errors(curve: pd.DataFrame, truth: FloatArray, name: str) -> FloatArray:
    """Return the values of `CURVE_COLUMNS` for the estimated `curve` against `truth`, averaged over the points."""
    if len(curve) != len(truth):
        raise DataError(f"The curve {name} has {len(curve)} points, but its truth has {len(truth)}.")
    estimate, _, lower, upper = curve.reindex(columns=SCALAR_COLUMNS).to_numpy(float).T
    covered = np.where(np.isnan(upper - lower), np.nan, (lower <= truth) & (truth <= upper))
    return np.asarray(np.mean([estimate - truth, (estimate - truth) ** 2, covered, upper - lower], axis=1))
