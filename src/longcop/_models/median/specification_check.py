"""A check of a posterior against the M-estimator, which assumes no error distribution."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy import special

from longcop._base.aliases import FloatArray
from longcop._base.exceptions import DataError
from longcop._base.messages import Message, Option
from longcop._data.formula import list_term_columns
from longcop._models.median.design import ErrorGroups
from longcop._models.median.result import MedianResult

TAIL_PROBABILITY = 0.002
"""The one-sided t probability that defines the critical value of the z scores."""
PERIOD_COUNT = 5
MIN_SUBJECTS = 10
"""The number of subjects that each level of a column needs for that column to be suggested as `by`."""
MIN_EXPLAINED_FRACTION = 0.25
"""The fraction of a design column's variance that a data column must explain to be suggested as `by`."""


@dataclass(frozen=True, eq=False)
class SpecificationCheck:
    """A comparison of the two estimates of each coefficient, and of the average median in each period of time."""

    l1_fit: MedianResult
    posterior_estimates: FloatArray
    l1_estimates: FloatArray
    z_scores: FloatArray
    """The absolute differences, divided by the M-estimator's standard errors.

    This is conservative: if the model holds, a difference has a smaller variance than the M-estimate.
    """

    @classmethod
    def from_fit(cls, l1_fit: MedianResult, beta: FloatArray) -> SpecificationCheck:
        """Compare `l1_fit` with the posterior mean `beta` of the coefficients."""
        data = l1_fit._data
        periods = np.array_split(np.argsort(data.panel.time, kind="stable"), PERIOD_COUNT)
        averages = (data.x[rows].mean(axis=0) for rows in periods)
        contrasts = np.vstack([np.eye(len(beta))[: len(data.coefficient_names)], *averages])
        posterior_estimates, l1_estimates = contrasts @ beta, contrasts @ l1_fit._beta
        se = np.zeros(len(contrasts))
        if l1_fit.n_subjects > 2:
            se = np.linalg.norm(contrasts @ l1_fit._sandwich.root, axis=1)
        return cls(
            l1_fit,
            posterior_estimates,
            l1_estimates,
            np.divide(np.abs(posterior_estimates - l1_estimates), se, out=np.zeros(len(se)), where=se > 0),
        )

    @property
    def _critical_value(self) -> float:
        return float(-special.stdtrit(max(self.l1_fit.n_subjects - 1, 1), TAIL_PROBABILITY))

    @property
    def notes(self) -> list[Message]:
        """A message about the largest difference, if it exceeds the critical value."""
        data = self.l1_fit._data
        if self.z_scores[worst_index := self.z_scores.argmax()] <= self._critical_value:
            return []
        names = [
            *data.coefficient_names,
            *(f"the average median in quintile {i + 1} of the times" for i in range(PERIOD_COUNT)),
        ]
        remedy = t"{Option('by')} for groups that differ" if data.model.errors == "dp" else Option("errors", "dp")
        message = (
            t"The posterior has {self.posterior_estimates[worst_index]:.4g} for {names[worst_index]}, but the "
            t"M-estimator has {self.l1_estimates[worst_index]:.4g}, {self.z_scores[worst_index]:.1f} of its standard "
            t"errors away. Errors whose shape or correlation the model misses bias the posterior: try {remedy}, or "
            t"trust fit. Dropout that depends on the outcome biases fit instead."
        )
        return [Message(message)]

    @property
    def suspect_column(self) -> str | None:
        """The subject-level grouping column that explains the most discrepant coefficient, if that is significant."""
        data = self.l1_fit._data
        z_scores = self.z_scores[:-PERIOD_COUNT] * (np.ptp(data.x[:, : len(data.coefficient_names)], axis=0) > 0)
        if z_scores.max(initial=0) <= self._critical_value:
            return None
        column, offsets = data.x[:, z_scores.argmax()], data.panel.offsets
        centred, explained_sums = column - column.mean(), {}
        for name in list_term_columns(data.formula.fixed):
            labels = data.panel.columns[name].labels
            with suppress(DataError):
                groups = ErrorGroups(name, labels.levels.tolist(), labels.codes, offsets)
                if np.bincount(groups.subject_codes).min() >= MIN_SUBJECTS:
                    explained_sums[name] = np.sum(np.bincount(labels.codes, centred) ** 2 / np.bincount(labels.codes))
        best_name = max(explained_sums, key=explained_sums.__getitem__, default=None)
        return (
            best_name if best_name and explained_sums[best_name] > centred @ centred * MIN_EXPLAINED_FRACTION else None
        )
