"""The result of a bootstrap."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from longcop._base.aliases import FloatArray, FloatSeries
from longcop._base.records import NonFiniteArray, RawRecord, Record
from longcop._base.result import Result
from longcop._base.summary import Summary
from longcop._base.validation import compute_tail_probability, resolve_confidence_level

_INFINITY_SENTINEL = 1e300
"""Replaces infinite replicates, because a quantile that interpolates between two infinities is NaN."""
_INFINITY_THRESHOLD = _INFINITY_SENTINEL**0.9
"""A bound above this value was interpolated from the sentinel, and is reported as infinite."""


@dataclass(frozen=True)
class BootstrapRecord(Record):
    """The saved form of a `BootstrapResult`. `coefficients` lists the `names` whose range is unbounded."""

    method: str
    n_failed: int
    nobs: int
    n_subjects: int
    n_dropped: int
    names: list[str]
    estimates: NonFiniteArray
    replicates: NonFiniteArray
    dof: int | None
    coefficients: list[str]


@dataclass(frozen=True, repr=False, eq=False)
class BootstrapResult(Result, kind="bootstrap"):
    """The estimates from every bootstrap replicate, with standard errors and percentile intervals.

    Attributes
    ----------
    method : {"subject", "parametric"}
        The resampling method.
    n_failed : int
        The number of replicates whose fit failed. Their rows are NaN, and no statistic uses them.
    nobs : int
        The number of rows that the original fit used.
    n_subjects : int
        The number of subjects in the original fit.
    n_dropped : int
        The number of rows that the original fit dropped for a missing value.
    """

    method: str
    n_failed: int
    nobs: int
    n_subjects: int
    n_dropped: int
    _estimates: FloatSeries
    _values: FloatArray
    _dof: int | None
    """The degrees of freedom of the small-sample correction, or None for plain percentiles."""
    _coefficient_names: list[str]
    """The names of the regression coefficients, whose range is unbounded."""

    @property
    def converged(self) -> bool:
        """Whether every replicate's fit converged."""
        return self.n_failed == 0

    @property
    def replicates(self) -> pd.DataFrame:
        """The estimates, with a row per replicate. A coefficient is NaN in a replicate that could not estimate it."""
        return pd.DataFrame(self._values, columns=self._estimates.index, copy=True)

    @property
    def se(self) -> FloatSeries:
        """The standard deviation of each estimate over the replicates. It is infinite if any replicate is."""
        is_infinite = np.isinf(self._values)
        return self.replicates.mask(is_infinite).std().mask(np.asarray(is_infinite.any(axis=0)), np.inf).rename("se")

    def conf_int(self, level: float | None = None, *, alpha: float | None = None) -> pd.DataFrame:
        """Return percentile intervals.

        The subject bootstrap's intervals are widened by a small-sample correction for the number of subjects.

        Parameters
        ----------
        level : float, optional
            The confidence level. The default is 0.95.
        alpha : float, optional
            One minus the confidence level. Pass at most one of `level` and `alpha`.

        Returns
        -------
        pandas.DataFrame
            A row per estimate, with the columns `lower` and `upper`.
        """
        tail_probability = compute_tail_probability(resolve_confidence_level(level, alpha))
        replicates = self.replicates.clip(upper=_INFINITY_SENTINEL)
        bounds = replicates.quantile([tail_probability, 1 - tail_probability])
        if self._dof is not None:
            # Resampling underestimates the variance by the factor dof / n_subjects, and has normal rather than t tails.
            adjusted_quantile = np.sqrt(self.n_subjects / self._dof) * special.stdtrit(self._dof, tail_probability)
            medians = replicates.median()
            rescaled_bounds = medians + (bounds - medians) * (adjusted_quantile / special.ndtri(tail_probability))
            # Rescaling could leave a bounded parameter's range, so those parameters use more extreme percentiles.
            bounds = replicates.quantile(special.ndtr([adjusted_quantile, -adjusted_quantile]))
            bounds[self._coefficient_names] = rescaled_bounds[self._coefficient_names].to_numpy()
        return bounds.mask(bounds > _INFINITY_THRESHOLD, np.inf).T.set_axis(["lower", "upper"], axis=1)

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """Return the original estimates with their bootstrap standard errors and intervals.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level, at least 0.5 and below 1.

        Returns
        -------
        pandas.DataFrame
            A row per estimate, with the columns `estimate`, `se`, `lower` and `upper`.
        """
        return pd.concat([self._estimates.rename("estimate"), self.se, self.conf_int(level)], axis=1)

    def summary(self, level: float = 0.95) -> Summary:
        """Return a report of `table`, with a note for each estimate that is missing from some replicates.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level, at least 0.5 and below 1.

        Returns
        -------
        Summary
            A report that prints as text and displays as HTML in a notebook.
        """
        missing_counts = self.replicates.isna().sum() - self.n_failed
        interval_type = "Percentile" if self._dof is None else "Small-sample percentile"
        return Summary(
            f"{self.method.capitalize()} bootstrap",
            {"Replicates": f"{len(self._values):,}", "Failed": f"{self.n_failed:,}"},
            {f"{interval_type} intervals, {100 * level:g}%": self.table(level)},
            [f"{count:,} replicates could not estimate {name}." for name, count in missing_counts.items() if count],
        )

    def _summarize(self, confidence_level: float) -> Summary:
        return self.summary(confidence_level)

    def _tabulate(self, names: Sequence[str], confidence_level: float) -> pd.DataFrame:
        return self.table(confidence_level)

    def _to_record(self) -> Record:
        counts = self.n_failed, self.nobs, self.n_subjects, self.n_dropped
        names, estimates = self._estimates.index.tolist(), np.asarray(self._estimates, np.float64)
        return BootstrapRecord(self.method, *counts, names, estimates, self._values, self._dof, self._coefficient_names)

    @classmethod
    def _from_record(cls, raw: RawRecord) -> Self:
        record = raw.decode(BootstrapRecord)
        record.check_shape("estimates", len(record.names))
        record.check_shape("replicates", None, len(record.names))
        record.check_field("dof", record.dof is None or 1 <= record.dof <= record.n_subjects, "1 to n_subjects")
        record.check_field("coefficients", set(record.coefficients) <= set(record.names), "a subset of names")
        counts = record.n_failed, record.nobs, record.n_subjects, record.n_dropped
        estimates = pd.Series(record.estimates, record.names, float)
        return cls(record.method, *counts, estimates, record.replicates, record.dof, record.coefficients)

    def __repr__(self) -> str:
        return f"<BootstrapResult: {len(self._values):,} {self.method} replicates, {self.n_failed:,} failed>"
