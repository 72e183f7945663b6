"""The design matrix of a median model for one data set."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from longcop._base.aliases import AnyIndex, FloatArray, IndexArray
from longcop._base.exceptions import AliasedTermError, DataError, ModelError
from longcop._base.messages import Option
from longcop._data.design_matrix import evaluate_new_rows
from longcop._data.frame import Frame
from longcop._data.prediction_data import annotate_new_row_errors
from longcop._modeling.outcome_data import OutcomeData
from longcop._models.median.spec import MedianModelSpec
from longcop._models.median.trend import Spline, SplineBasis

SPAN_TOLERANCE = 1e-18
"""The trend spans a column if the relative residual sum of squares of its projection is at most this."""
SCREENING_ROWS_PER_FUNCTION = 6


@dataclass(frozen=True, eq=False)
class MedianModelData(OutcomeData):
    """The data of a median model. `fixed` has all of the formula's columns, including those that the trend absorbs."""

    model: MedianModelSpec
    basis: SplineBasis | None = None

    column_noun = "coefficients"

    def with_trend(self, spline: Spline | None) -> MedianModelData:
        return (
            self if spline is None else replace(self, basis=SplineBasis.from_spline(spline, np.sort(self.panel.time)))
        )

    @property
    def spline(self) -> Spline | None:
        return self.basis.spline if self.basis else None

    @cached_property
    def linear_columns(self) -> IndexArray:
        """The indices of the formula's columns that the trend does not span, as it does the intercept and the time."""
        values = self.fixed.values
        if self.basis is None:
            return np.arange(values.shape[1])
        # A first pass over a subsample of the rows eliminates nearly every column cheaply.
        is_spanned = np.ones(values.shape[1], bool)
        stride = len(self.panel.rows) // (SCREENING_ROWS_PER_FUNCTION * self.basis.size) + 1
        for rows in (slice(None, None, stride), slice(None)):
            candidates = [j for j in np.flatnonzero(is_spanned) if self.fixed.names[j] != "Intercept"]
            if candidates:
                candidate_values = values[rows][:, candidates]
                basis_values = self.basis.append_to_columns(candidate_values[:, :0], self.panel.time[rows])
                residuals = (
                    candidate_values - basis_values @ np.linalg.lstsq(basis_values, candidate_values, rcond=None)[0]
                )
                is_spanned[candidates] = (residuals**2).sum(axis=0) <= SPAN_TOLERANCE * (candidate_values**2).sum(
                    axis=0
                )
        return np.flatnonzero(~is_spanned)

    @property
    def coefficient_names(self) -> list[str]:
        return [self.fixed.names[i] for i in self.linear_columns]

    @property
    def names(self) -> list[str]:
        """The names of the linear coefficients, followed by those of the trend's coefficients."""
        return [*self.coefficient_names, *(f"trend[{i + 1}]" for i in range(self.basis.size if self.basis else 0))]

    @cached_property
    def x(self) -> FloatArray:
        """The design matrix: the linear columns, followed by the trend's basis functions."""
        return self._append_trend_columns(self.fixed.values, self.panel.time)

    def evaluate_new_x(self, frame: Frame) -> FloatArray:
        """Return the design matrix `x` for the rows of `frame`."""
        values, time_name = evaluate_new_rows(self.formula.fixed, frame, self.state), self.model.time
        times = frame.require_complete([time_name])[time_name].to_numbers() if self.basis else np.empty(0)
        return self._append_trend_columns(values, times)

    def build_trend_rows(self, times: Any) -> tuple[AnyIndex, FloatArray]:
        """Return `times` as an index, and the matrix whose product with the coefficients is the trend at `times`."""
        if self.basis is None:
            raise ModelError(t"This model has {Option('trend', None)}.")
        if np.ndim(times) > 1:
            raise DataError(f"times must be a scalar or one-dimensional, but has shape {np.shape(times)}.")
        index: AnyIndex = pd.Index(times if np.ndim(times) else [times], name=self.model.time)
        if len(index) == 0:
            return index, np.empty((0, len(self.names)))
        frame = Frame(index.to_frame(index=False), fitted_columns=self.panel.columns)
        with annotate_new_row_errors(frame):
            numeric_times = frame.require_complete([self.model.time])[self.model.time].to_numbers()
        return index, self._append_trend_columns(np.zeros((len(index), len(self.fixed.names))), numeric_times)

    @property
    def summary_fields(self) -> dict[str, str]:
        """The summary's descriptions of the formula, the trend and the data."""
        trend = "none"
        if self.basis:
            knots = ", ".join(f"{knot:.4g}" for knot in self.basis.edges[1:-1])
            absorbed_names = ", ".join(name for name in self.fixed.names if name not in self.coefficient_names)
            trend = (
                f"degree {self.basis.degree} in {self.model.time}, with {f'knots at {knots}' if knots else 'no knots'}"
            )
            trend += f"; it includes {absorbed_names}" if absorbed_names else ""
        return {"Formula": self.model.formula, "Trend": trend, **self.panel.summary_fields}

    @contextmanager
    def explain_aliased_trend(self) -> Iterator[None]:
        """Explain an `AliasedTermError` for a column of the trend, which the user did not write."""
        try:
            yield
        except AliasedTermError as error:
            if error.term in self.names[len(self.coefficient_names) :]:
                raise AliasedTermError(
                    t"Some of the formula's terms sum to a function of {self.model.time!r}, which the trend "
                    t"already covers, or its knots have too few times between them. Keep the intercept, write an "
                    t"interaction with time as a * t, omit a factor of the visit, or pass "
                    t"{Option('trend', None)}.",
                    error.term,
                ) from None
            raise

    def _append_trend_columns(self, formula_columns: FloatArray, times: FloatArray) -> FloatArray:
        return (
            self.basis.append_to_columns(formula_columns.T[self.linear_columns].T, times)
            if self.basis
            else formula_columns
        )
