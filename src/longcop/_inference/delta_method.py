"""The delta method over the covariance parameters, and Satterthwaite's degrees of freedom."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from longcop._base.aliases import BoolArray, FloatArray
from longcop._base.core_types import CorePoint
from longcop._native import core

MAX_FLAT_FRACTION = 0.1
"""The largest fraction of a gradient's norm in flat directions for which a standard error is reported."""


def compute_contrast_variances(contrasts: FloatArray, point: CorePoint) -> FloatArray:
    return np.asarray(np.einsum("ij,ij->i", contrasts @ point["beta_covariance"], contrasts))


@dataclass(frozen=True, eq=False)
class DeltaMethod:
    """The fit and a perturbed fit for each free parameter. See `cpp/longcop/mixed/inference/delta_method.hpp`."""

    points: list[CorePoint]
    whitening: FloatArray
    residual_df: float

    def compute_variance(self, function: Callable[[CorePoint], FloatArray], estimate: FloatArray) -> FloatArray:
        """Return the sampling variance of each element of `function`, whose value at the fit is `estimate`.

        The contribution of the profiled scale is excluded.
        """
        return np.asarray(np.square(self.whitening @ self._compute_differences(function, estimate)).sum(axis=0))

    def find_undetermined_elements(
        self, function: Callable[[CorePoint], FloatArray], estimate: FloatArray
    ) -> BoolArray:
        """Return a mask of the elements of `function` that vary in a direction in which the likelihood is flat.

        `compute_variance` ignores those directions, so it underestimates the variance of these elements.
        """
        differences = self._compute_differences(function, estimate)
        identified_directions = self.whitening / np.linalg.norm(self.whitening, axis=1, keepdims=True)
        flat_component = differences - identified_directions.T @ (identified_directions @ differences)
        tolerance = MAX_FLAT_FRACTION * np.linalg.norm(differences, axis=0)
        return np.asarray(np.linalg.norm(flat_component, axis=0) > tolerance)

    def compute_dof(self, compute_variances: Callable[[CorePoint], FloatArray], estimate: FloatArray) -> FloatArray:
        """Return Satterthwaite's degrees of freedom, 2 v^2 / Var(v), for each variance v in `estimate`."""
        return core.compute_satterthwaite_dof(
            estimate, self.compute_variance(compute_variances, estimate), self.residual_df
        )

    def _compute_differences(self, function: Callable[[CorePoint], FloatArray], estimate: FloatArray) -> FloatArray:
        differences = np.empty((len(self.points) - 1, len(estimate)))
        for row, point in zip(differences, self.points[1:], strict=True):
            row[:] = function(point) - estimate
        return differences
