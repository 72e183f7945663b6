"""The clustered sandwich of a least-absolute-deviations fit, with fixed degrees of freedom."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from longcop._base.aliases import FloatArray, IndexArray
from longcop._inference.method import InferenceMethod, compute_hotelling_reference
from longcop._native import core


@dataclass(frozen=True, eq=False)
class L1Sandwich(InferenceMethod):
    """Inference for the first `coefficient_count` entries of `beta`. The covariance has `subject count - 1` dof."""

    x: FloatArray
    y: FloatArray
    beta: FloatArray
    basis: FloatArray
    """`x @ basis` has orthonormal columns."""
    offsets: IndexArray
    clusters: IndexArray
    coefficient_count: int

    @cached_property
    def root(self) -> FloatArray:
        """A square root of the covariance of all of `beta`, which is `root @ root.T`."""
        return core.compute_l1_sandwich_root(self.x, self.y, self.beta, self.basis, self.offsets, self.clusters)

    @property
    def dof(self) -> float:
        return len(self.offsets) - 2.0

    @property
    def covariance(self) -> FloatArray:
        rows = self.root[: self.coefficient_count]
        return np.asarray(rows @ rows.T)

    @property
    def metric(self) -> FloatArray:
        """The inverse of X'X, since the sandwich's rank is at most the subject count."""
        rows = self.basis[: self.coefficient_count]
        return np.asarray(rows @ rows.T)

    def compute_dof(self, contrasts: FloatArray) -> FloatArray:
        return np.full(len(contrasts), self.dof)

    def compute_f_reference(self, contrasts: FloatArray) -> tuple[float, float]:
        return compute_hotelling_reference(self.dof, len(contrasts))
