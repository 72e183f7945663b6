"""Inference for a mixed model that is robust to a misspecified covariance model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from longcop._base.exceptions import DataError
from longcop._base.summary import Summary
from longcop._inference.cr2 import CR2
from longcop._inference.estimates import Estimates
from longcop._models.mixed.fit import MixedFitBase

MAX_LISTED_NAMES = 6


@dataclass(frozen=True, repr=False, eq=False)
class RobustResult(MixedFitBase, kind="robust"):
    """A mixed model's fixed effects with cluster-robust inference, as `MixedResult.robust` returns them.

    The covariance is the bias-reduced sandwich (CR2), clustered by subject. t tests have Bell and McCaffrey's degrees
    of freedom, and F tests are Pustejovsky and Tipton's (HTZ).
    """

    def __post_init__(self) -> None:
        names = self._estimates.index[np.isnan(self._estimates.method.coefficient_dof)].tolist()
        if names:
            raise DataError(
                f"{names[:MAX_LISTED_NAMES]} are determined by a single subject, so they have no cluster-robust "
                "standard error."
            )

    def summary(self, level: float = 0.95) -> Summary:
        """Return a report of the fixed effects with their cluster-robust tests and intervals.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level, at least 0.5 and below 1.

        Returns
        -------
        Summary
            A report that prints as text and displays as HTML in a notebook.
        """
        return Summary(
            f"Cluster-robust inference for {self._data.response}",
            {"Formula": self._data.model.formula, "Clusters": f"{len(self._data.panel.subjects):,} subjects"},
            {f"Fixed effects, with {100 * level:g}% intervals": self.table(level)},
        )

    @cached_property
    def _estimates(self) -> Estimates:
        return Estimates(self._data.fixed.names, self._fit["beta"], CR2(self._data, self._fit, self._threads))
