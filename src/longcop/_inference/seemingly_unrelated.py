"""Inference across separate least-squares regressions that share subjects (Zellner 1962)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
lazy from scipy import linalg, sparse

from longcop._base.aliases import FloatArray, IndexArray
from longcop._data.panel import Panel
from longcop._inference.method import InferenceMethod, compute_hotelling_reference

MIN_SHARED_SUBJECTS = 3
"""With fewer shared subjects, a sample correlation is near -1 or 1 regardless of its true value, so it is set to 0."""


class Regression(NamedTuple):
    """One least-squares fit. Its `variance` and `covariance` are unbiased."""

    panel: Panel
    x: FloatArray
    y: FloatArray
    beta: FloatArray
    covariance: FloatArray
    variance: float

    @property
    def dof(self) -> int:
        return len(self.y) - len(self.beta)


@dataclass(frozen=True, eq=False)
class SeeminglyUnrelated(InferenceMethod):
    """Each regression keeps its exact t inference. Only contrasts and tests need the covariance between them."""

    regressions: Sequence[Regression]

    @property
    def standard_errors(self) -> FloatArray:
        variances = np.concatenate([regression.covariance.diagonal() for regression in self.regressions])
        return np.asarray(np.sqrt(variances))

    @cached_property
    def coefficient_dof(self) -> FloatArray:
        dof: FloatArray = np.array([regression.dof for regression in self.regressions], np.float64)
        return dof[self._regression_indices]

    @cached_property
    def metric(self) -> FloatArray:
        return np.asarray(linalg.block_diag(*(regression.covariance for regression in self.regressions)))

    @cached_property
    def covariance(self) -> FloatArray:
        """Block (j, k) is r_jk A_j' A_k over the shared subjects, where A = sd X (X'X)^-1 and r is a correlation."""
        weights = self._sum_by_subject(lambda fit: fit.x @ fit.covariance / math.sqrt(fit.variance))
        indices = self._regression_indices
        cross_covariance = (weights.T @ weights).toarray() * self._estimate_correlations()[np.ix_(indices, indices)]
        return np.where(indices[:, None] == indices, self.metric, cross_covariance)

    def compute_dof(self, contrasts: FloatArray) -> FloatArray:
        """Return the smallest dof among the regressions that each row involves."""
        return np.asarray(np.where(contrasts != 0, self.coefficient_dof, np.inf).min(axis=1))

    def compute_f_reference(self, contrasts: FloatArray) -> tuple[float, float]:
        """Use Hotelling's T squared, which is exact for one coefficient across regressions with the same design."""
        regression_count = len(np.unique(self._regression_indices[contrasts.any(axis=0)]))
        return compute_hotelling_reference(self.compute_dof(contrasts).min(), min(len(contrasts), regression_count))

    @cached_property
    def _regression_indices(self) -> IndexArray:
        """The index of the regression that each coefficient belongs to."""
        return np.repeat(np.arange(len(self.regressions)), [len(regression.beta) for regression in self.regressions])

    def _estimate_correlations(self) -> FloatArray:
        """Return the pairwise residual correlations over the shared subjects, projected to positive semidefinite."""
        residuals = self._sum_by_subject(lambda fit: (fit.y - fit.x @ fit.beta)[:, None])
        is_present = self._sum_by_subject(lambda fit: np.ones((len(fit.y), 1))).sign()
        sums_of_squares = (residuals.power(2).T @ is_present).toarray()
        scales = np.sqrt(sums_of_squares) * np.sqrt(sums_of_squares.T)
        is_estimable = ((is_present.T @ is_present).toarray() >= MIN_SHARED_SUBJECTS) & (scales > 0)
        cross_products = (residuals.T @ residuals).toarray()
        correlations = np.divide(cross_products, scales, out=np.zeros_like(scales), where=is_estimable)
        np.fill_diagonal(correlations, 1)
        eigenvalues, eigenvectors = np.linalg.eigh(correlations)
        root = eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))
        root /= np.linalg.norm(root, axis=1, keepdims=True)
        return np.asarray(root @ root.T)

    def _sum_by_subject(self, compute_rows: Callable[[Regression], FloatArray]) -> Any:
        """Return a sparse matrix with a row per subject, which concatenates the columns of all regressions.

        A subject's repeated rows are summed and divided by the square root of their count, which keeps `covariance`
        positive semidefinite.
        """
        subject_count, blocks = 1 + max(fit.panel.subject_codes[-1] for fit in self.regressions), []
        for fit in self.regressions:
            counts = np.diff(fit.panel.offsets)
            positions = np.repeat(fit.panel.subject_codes, counts), np.arange(len(fit.y))
            summation = sparse.csr_array((np.repeat(counts**-0.5, counts), positions), (subject_count, len(fit.y)))
            blocks.append(summation @ sparse.csr_array(compute_rows(fit)))
        return sparse.hstack(blocks, format="csr")
