"""The interface between estimates and the source of their covariance and degrees of freedom."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Protocol

import numpy as np

from longcop._base.aliases import FloatArray
from longcop._base.exceptions import DataError
from longcop._native import core


class InferenceMethod(ABC):
    """The sampling distribution of a vector of coefficients. Implementations compute nothing until it is needed."""

    @property
    @abstractmethod
    def covariance(self) -> FloatArray: ...

    @property
    def metric(self) -> FloatArray:
        """A covariance of full rank, which defines redundant constraints and type 2 hypotheses."""
        return self.covariance

    @property
    def standard_errors(self) -> FloatArray:
        return np.sqrt(self.covariance.diagonal())

    @cached_property
    def coefficient_dof(self) -> FloatArray:
        return self.compute_dof(np.eye(len(self.metric)))

    def compute_standard_errors(self, contrasts: FloatArray) -> FloatArray:
        return np.asarray(np.sqrt(((contrasts @ self.covariance) * contrasts).sum(axis=1)))

    @abstractmethod
    def compute_dof(self, contrasts: FloatArray) -> FloatArray:
        """Return the degrees of freedom of each row's product with the coefficients."""

    @abstractmethod
    def compute_f_reference(self, contrasts: FloatArray) -> tuple[float, float]:
        """Return the scale and the denominator degrees of freedom of the F test of `contrasts`.

        The F statistic is the scale times the Wald statistic, divided by the number of rows of `contrasts`.
        """


def compute_hotelling_reference(wishart_dof: float, dimension: int) -> tuple[float, float]:
    """Return the scale and denominator dof of Hotelling's T squared, for a covariance with this Wishart dof."""
    if not (dof := wishart_dof - dimension + 1) > 0:
        raise DataError(f"There are too few subjects for a test of {dimension} constraints at once.")
    return dof / wishart_dof, dof


class DesignOwner(Protocol):
    """Model data that can be pickled, unlike the core's design that they build on demand."""

    @property
    def design(self) -> core.Design: ...
