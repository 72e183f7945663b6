"""The Godambe (sandwich) covariance of a two-stage estimator, from each subject's influence."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from longcop._base.aliases import BoolArray, FloatArray
from longcop._base.exceptions import DataError
from longcop._inference.method import InferenceMethod, compute_hotelling_reference
from longcop._native import core

# The approximate numbers of elements in the temporary arrays of `Sandwich.compute_dof`.
_EFFECT_CHUNK_SIZE = 1_000_000
_PRODUCT_CHUNK_SIZE = 100_000

_MIN_DENOMINATOR = 1e-300


@dataclass(frozen=True, eq=False)
class Sandwich:
    """The core's sandwich estimate, whose fields `cpp/longcop/joint/sandwich.hpp` defines.

    A contrast is a row vector with an element for each of the sandwich's coordinates.
    """

    effects: FloatArray
    flat_directions: FloatArray
    effective_parameters: float

    @cached_property
    def covariance(self) -> FloatArray:
        return np.asarray(self.effects.T @ self.effects)

    def find_boundary_contrasts(self, contrasts: FloatArray) -> BoolArray:
        """Return which contrasts have no standard error, because they involve a boundary or there is one subject."""
        return np.isnan(self.compute_se(contrasts))

    def compute_se(self, contrasts: FloatArray) -> FloatArray:
        return core.compute_contrast_se(self.covariance, self.flat_directions, len(self.effects), contrasts)

    def compute_dof(self, contrasts: FloatArray) -> FloatArray:
        """Return Satterthwaite's degrees of freedom for each row of `contrasts`.

        The variance of each variance estimate comes from the subjects' contributions (Pan and Wall 2002).
        """
        (subject_count, dimension), contrast_count = self.effects.shape, len(contrasts)
        # Both branches sum the fourth powers of the subjects' effects on each contrast. The cheaper one is used.
        if contrast_count * subject_count < (contrast_count + subject_count) * dimension**3:
            chunks = np.array_split(self.effects, 1 + contrast_count * subject_count // _EFFECT_CHUNK_SIZE)
            fourth_moments = sum(np.square(np.square(contrasts @ chunk.T)).sum(axis=1) for chunk in chunks)
        else:
            product_moments = _compute_outer_products(self.effects).T @ _compute_outer_products(self.effects)
            products = map(
                _compute_outer_products,
                np.array_split(contrasts, 1 + contrast_count * dimension * dimension // _PRODUCT_CHUNK_SIZE),
            )
            fourth_moments = np.concatenate(
                [np.einsum("ij,ij->i", chunk @ product_moments, chunk) for chunk in products]
            )
        with np.errstate(invalid="ignore", divide="ignore"):
            return self._compute_wishart_dof(1, fourth_moments / self.compute_se(contrasts) ** 4)

    def compute_joint_dof(self, contrasts: FloatArray) -> float:
        """Return the Wishart dof that matches the total variance of the estimated covariance of `contrasts`.

        The rows of `contrasts` must be linearly independent.
        """
        standardised = np.linalg.qr(self.effects @ contrasts.T)[0]
        return float(self._compute_wishart_dof(len(contrasts), np.square(np.square(standardised).sum(axis=1)).sum()))

    def _compute_wishart_dof(self, dimension: int, fourth_moments: FloatArray) -> FloatArray:
        subject_count = len(self.effects)
        total_variance = np.maximum(fourth_moments - dimension / subject_count, _MIN_DENOMINATOR)
        return np.minimum(dimension * (dimension + 1) / total_variance, subject_count - 1)


def _compute_outer_products(rows: FloatArray) -> FloatArray:
    return (rows[:, :, None] * rows[:, None, :]).reshape(len(rows), -1)


@dataclass(frozen=True, eq=False)
class Godambe(InferenceMethod):
    """Inference for a function of the sandwich's coordinates. A contrast that involves a boundary is NaN."""

    get_sandwich: Callable[[], Sandwich]
    jacobian: FloatArray
    """The derivatives of the estimates with respect to the sandwich's coordinates."""
    working_covariance: FloatArray

    @property
    def covariance(self) -> FloatArray:
        return np.asarray(self.jacobian @ self.get_sandwich().covariance @ self.jacobian.T)

    @property
    def metric(self) -> FloatArray:
        return self.working_covariance

    @property
    def standard_errors(self) -> FloatArray:
        return self.get_sandwich().compute_se(self.jacobian)

    def compute_standard_errors(self, contrasts: FloatArray) -> FloatArray:
        return self.get_sandwich().compute_se(contrasts @ self.jacobian)

    def compute_dof(self, contrasts: FloatArray) -> FloatArray:
        return self.get_sandwich().compute_dof(contrasts @ self.jacobian)

    def compute_f_reference(self, contrasts: FloatArray) -> tuple[float, float]:
        sandwich, rows = self.get_sandwich(), contrasts @ self.jacobian
        wishart_dof = sandwich.compute_joint_dof(rows) if len(rows) < len(sandwich.effects) else 0
        reference = compute_hotelling_reference(wishart_dof, len(rows))
        if sandwich.find_boundary_contrasts(rows).any():
            raise DataError(
                "The hypothesis involves a theta on its boundary, where Wald tests do not hold. If the boundary is "
                "independence, use the Gaussian, t or Frank copula, for which independence is an interior point."
            )
        return reference
