"""Model-based inference for a mixed model, with Satterthwaite's degrees of freedom."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from longcop._base.aliases import FloatArray
from longcop._base.core_types import CoreMixedFit, CorePoint
from longcop._inference.delta_method import DeltaMethod, compute_contrast_variances
from longcop._inference.method import DesignOwner, InferenceMethod


@dataclass(frozen=True, eq=False)
class Satterthwaite(InferenceMethod):
    """Model-based covariance of the coefficients, with Satterthwaite's degrees of freedom."""

    data: DesignOwner
    fit: CoreMixedFit
    threads: int

    @cached_property
    def delta_method(self) -> DeltaMethod:
        return DeltaMethod(*self.data.design.build_delta_method(self.fit, self.threads))

    @property
    def covariance(self) -> FloatArray:
        return self.fit["beta_covariance"]

    @cached_property
    def coefficient_dof(self) -> FloatArray:
        return self._compute_variance_dof(lambda point: point["beta_covariance"].diagonal())

    def compute_dof(self, contrasts: FloatArray) -> FloatArray:
        return self._compute_variance_dof(partial(compute_contrast_variances, contrasts))

    def compute_f_reference(self, contrasts: FloatArray) -> tuple[float, float]:
        """Split F into independent t statistics, and choose the dof that matches its mean (Fai and Cornelius)."""
        dof = self.compute_dof(np.linalg.eigh(contrasts @ self.covariance @ contrasts.T)[1].T @ contrasts)
        return 1, 2 / (1 - 1 / np.mean(dof / (dof - 2))) if dof.min() > 2 else dof.min()

    def _compute_variance_dof(self, compute_variances: Callable[[CorePoint], FloatArray]) -> FloatArray:
        return self.delta_method.compute_dof(compute_variances, compute_variances(self.delta_method.points[0]))
