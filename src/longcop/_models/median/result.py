"""The M-estimator of a median model: least absolute deviations, with cluster-robust standard errors."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from longcop._base.aliases import AnyIndex, FloatArray, FloatSeries
from longcop._base.exceptions import ModelError
from longcop._base.records import RawRecord, Record
from longcop._base.summary import Summary
from longcop._data.frame import Frame
from longcop._data.prediction_data import annotate_new_row_errors
from longcop._inference.estimates import Estimates
from longcop._inference.l1_sandwich import L1Sandwich
from longcop._inference.resampling import BootstrapMixin, BootstrapOptions, BootstrapTarget
from longcop._inference.t_distribution import build_t_table
from longcop._modeling.results import OutcomeFit
from longcop._models.median.data import MedianModelData
from longcop._models.median.spec import MedianModelSpec
from longcop._models.median.trend import MAX_KNOTS, Spline
from longcop._native import core
lazy from longcop._models.median import serialization

MAX_STALL_COUNT = 3
"""The search for the number of knots stops after this many consecutive counts that do not lower the BIC."""


@dataclass(frozen=True, repr=False, eq=False)
class MedianResult(OutcomeFit, BootstrapMixin, kind="median"):
    """The M-estimate of a median model, as returned by `MedianModel.fit`.

    `params`, `bse`, `test` and the other members for coefficients refer to the linear terms, without the trend.

    Attributes
    ----------
    objective : float
        Half the sum of the absolute residuals.
    """

    _data: MedianModelData
    _beta: FloatArray
    _basis: FloatArray
    """The matrix whose product with the design matrix has orthonormal columns."""
    objective: float
    _converged: bool

    _statistic_names = (*OutcomeFit._statistic_names, "bic", "objective")

    @property
    def converged(self) -> bool:
        """Whether the minimisation converged."""
        return self._converged

    @property
    def model(self) -> MedianModelSpec:
        """The model that was fitted."""
        return self._data.model

    @property
    def spline(self) -> Spline | None:
        """The fitted trend's degree and knot positions, or None if there is no trend."""
        return self._data.spline

    @property
    def bic(self) -> float:
        """The BIC under Laplace errors, up to a constant. It selects the number of knots."""
        return 2 * self.nobs * math.log(self.objective / self.nobs) + len(self._beta) * math.log(self.nobs)

    def residuals(self) -> FloatSeries:
        """Return the response minus its fitted median.

        Returns
        -------
        pandas.Series
            The residuals, with the index of the rows that were used.
        """
        return self._data.panel.to_series(self._residuals, "residual")

    def predict(self, new: Any, level: float = 0.95) -> pd.DataFrame:
        """Estimate the median of the response at new values of the predictors.

        Parameters
        ----------
        new : DataFrame
            The predictors, and the time if the model has a trend.
        level : float, default 0.95
            The confidence level of the intervals, at least 0.5 and below 1.

        Returns
        -------
        pandas.DataFrame
            The `median`, its standard error `se`, and its confidence limits `lower` and `upper`, with the index of
            `new`.
        """
        frame = Frame(new, fitted_columns=self._data.panel.columns)
        with annotate_new_row_errors(frame):
            curve = self._build_curve(self._data.evaluate_new_x(frame), level, "median")
            curve[["median", "lower", "upper"]] += self._data.compute_new_offset(frame)[:, None]
        return curve.set_axis(frame.index)

    def trend(self, times: ArrayLike, level: float = 0.95) -> pd.DataFrame:
        """Evaluate the trend, which is the median where the linear terms are 0.

        Parameters
        ----------
        times : array_like
            A time or a sequence of times, of the same type as the time column.
        level : float, default 0.95
            The confidence level of the intervals, at least 0.5 and below 1.

        Returns
        -------
        pandas.DataFrame
            The columns `estimate`, `se`, `lower` and `upper`, indexed by `times`. The intervals are pointwise.

        Raises
        ------
        ModelError
            If the model has no trend.
        """
        index, rows = self._data.build_trend_rows(times)
        return self._build_curve(rows, level, "estimate").set_axis(index)

    def summary(self, level: float = 0.95) -> Summary:
        """Summarise the model and its coefficients.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level of the intervals, at least 0.5 and below 1.

        Returns
        -------
        Summary
            A printable report.
        """
        return Summary(
            f"Median regression for {self._data.response}, by least absolute deviations",
            {**self._data.summary_fields, "Objective": f"{self.objective:.6g}"},
            {f"Coefficients, with {100 * level:g}% intervals": self.table(level)} if len(self.params) else {},
            [] if self.converged else ["The fit did NOT converge. Do not rely on these numbers."],
        )

    def __repr__(self) -> str:
        return f"<MedianResult: {self.model.formula}, {self.nobs:,} rows, objective {self.objective:.6g}>"

    def _build_curve(self, rows: FloatArray, confidence_level: float, estimate_column: str) -> pd.DataFrame:
        """Return the estimate and interval at `rows` of the design matrix, with the estimate in `estimate_column`."""
        se, dof = np.linalg.norm(rows @ self._sandwich.root, axis=1), self._sandwich.compute_dof(rows)
        with np.errstate(invalid="ignore", divide="ignore"):  # A zero row has an undefined t statistic.
            table = build_t_table(rows @ self._beta, se, dof, confidence_level, [""] * len(se))
        return table[["estimate", "se", "lower", "upper"]].rename(columns={"estimate": estimate_column})

    @cached_property
    def _sandwich(self) -> L1Sandwich:
        data = self._data
        return L1Sandwich(
            data.x,
            data.y_minus_offset,
            self._beta,
            self._basis,
            data.panel.offsets,
            data.panel.clusters,
            len(data.linear_columns),
        )

    @cached_property
    def _estimates(self) -> Estimates:
        names = self._data.coefficient_names
        return Estimates(names, self._beta[: len(names)], self._sandwich)

    def _build_term_contrasts(self, anova_type: int) -> dict[str, FloatArray]:
        return self._data.term_layout.build_contrasts(
            anova_type, self._sandwich.metric, self._data.linear_columns.tolist()
        )

    def _build_bootstrap_target(self, method: str) -> BootstrapTarget:
        if method == "parametric":
            raise ModelError(
                "The M-estimator has no error distribution to simulate from, so it can only resample subjects."
            )
        if not (names := self._data.coefficient_names):
            raise ModelError("The model has no coefficient to bootstrap, since the trend absorbs every term.")
        return BootstrapTarget(
            self._run_replicates, self.params, names, self._sample_sizes, self._data.count_subject_level_columns()
        )

    def _run_replicates(self, options: BootstrapOptions) -> tuple[FloatArray, int]:
        data = self._data
        return core.bootstrap_l1(
            data.x,
            data.y_minus_offset,
            self._basis,
            data.panel.offsets,
            data.panel.clusters,
            len(data.linear_columns),
            options,
        )

    def _evaluate_curve(self, name: str, points: AnyIndex, confidence_level: float) -> pd.DataFrame | None:
        return self.trend(points, confidence_level) if name == "trend" else None

    def _to_record(self) -> Record:
        estimates = serialization.L1Record(self._beta, self._basis, self.objective, self.converged)
        return serialization.MedianRecord.from_median_data(self._data, estimates=estimates)

    @classmethod
    def _from_record(cls, raw: RawRecord) -> Self:
        record = raw.decode(serialization.MedianRecord)
        data, estimates = record.to_median_data(), record.estimates
        estimates.check_matches_data(data)
        return cls(data, estimates.beta, estimates.basis, estimates.objective, estimates.converged)

    @cached_property
    def _residuals(self) -> FloatArray:
        return np.asarray(self._data.y_minus_offset - self._data.x @ self._beta)


def fit_median_data(data: MedianModelData) -> MedianResult:
    """Return the least-absolute-deviations fit for the trend that `data` already has."""
    with data.explain_aliased_trend():
        beta, absolute_residual_sum, converged, basis = core.fit_l1(
            data.x, data.y_minus_offset, [*data.names, data.response]
        )
    return MedianResult(data, beta, basis[:-1, :-1], absolute_residual_sum / 2, converged)


def fit_by_bic(data: MedianModelData) -> MedianResult:
    """Return the fit with the lowest BIC among cubic trends with increasing numbers of knots."""
    best_fit = last_fit = fit_median_data(data.with_trend(Spline(3, 0)))
    best_knot_count = knot_count = 0
    while knot_count < min(best_knot_count + MAX_STALL_COUNT, math.isqrt(len(data.y)) // 2, MAX_KNOTS):
        knot_count += 1
        candidate = data.with_trend(Spline(3, knot_count))
        if len(candidate.names) == len(last_fit._beta) or 2 * len(candidate.names) > len(data.y):
            continue
        if (last_fit := fit_median_data(candidate)).bic < best_fit.bic:
            best_fit, best_knot_count = last_fit, knot_count
    return best_fit
