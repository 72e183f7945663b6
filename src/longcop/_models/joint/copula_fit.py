"""A copula fitted to the normal scores of two margins, with its sandwich covariance and information criteria."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from longcop._base.aliases import BoolArray, FloatArray
from longcop._base.core_types import CoreCopulaFit
from longcop._inference.godambe import Sandwich
from longcop._models.joint.dependence import DependenceDesign
from longcop._models.joint.first_stage import FirstStage
from longcop._native import core
from longcop.copulas import FAMILIES, Copula, make_fitter

MIN_LINK = -1e6
"""The finite substitute for a link of minus infinity."""
PERFECT_TAU_THRESHOLD = 0.5
"""A theta on a boundary is at perfect dependence if the magnitude of tau exceeds this, and else at independence."""
MAX_INDEPENDENT_LLF = 1
"""A fit with every theta on a boundary counts as independence if its log-likelihood is below this."""

_get_cached_fitter = lru_cache(maxsize=32)(make_fitter)


@dataclass(frozen=True)
class CopulaSpec:
    """A copula family and its rotation. `df` is None unless the degrees of freedom are fixed."""

    family: str
    rotation: int
    df: float | None

    @property
    def fitter(self) -> core.Fitter:
        return _get_cached_fitter(self.family, self.rotation, self.df)

    def __str__(self) -> str:
        return self.family + (f" {self.rotation}" if self.rotation else "") + (f", df {self.df:g}" if self.df else "")


@dataclass(frozen=True, eq=False)
class CopulaFit:
    """The estimate of one copula, given the fitted margins in `stage`."""

    stage: FirstStage
    copula_spec: CopulaSpec
    estimate: CoreCopulaFit

    @classmethod
    def from_stage(cls, stage: FirstStage, copula_spec: CopulaSpec) -> CopulaFit:
        return cls(stage, copula_spec, stage.joint.fit(copula_spec.fitter, stage.threads))

    @property
    def design(self) -> DependenceDesign:
        return self.stage.data.dependence

    @property
    def estimates_df(self) -> bool:
        return self.estimate["df"] is not None and self.copula_spec.df is None

    def make_copula(self, theta: ArrayLike, df: float | None = None) -> Copula:
        return FAMILIES[self.copula_spec.family]._from_parameters(
            theta, self.copula_spec.rotation, df or self.estimate["df"]
        )

    @cached_property
    def coordinates(self) -> FloatArray:
        """The estimates in the coordinates of `DependenceDesign`. A link of minus infinity becomes `MIN_LINK`."""
        return (
            np.maximum(self.kernel.to_link(self.estimate["theta"]), MIN_LINK)
            if self.design.is_saturated
            else self.estimate["position"]
        )

    @property
    def kernel(self) -> core.Copula:
        return self.make_copula(self.estimate["theta"][0])._core

    def compute_theta(self, rows: FloatArray, shift: float = 0) -> FloatArray:
        """Return theta at `rows` of the dependence's design, after adding `shift` to the link."""
        return self.kernel.theta_from_link(rows @ self.coordinates + shift)

    def to_sandwich_contrasts(self, rows: FloatArray) -> FloatArray:
        """Convert design `rows` to the sandwich's coordinates, by appending a zero for `df` if that is estimated."""
        return np.column_stack([rows, np.zeros(len(rows))]) if self.estimates_df else rows

    @cached_property
    def sandwich(self) -> Sandwich:
        return Sandwich(*self.stage.joint.compute_sandwich(self.copula_spec.fitter, self.estimate, self.stage.threads))

    @property
    def is_perfect(self) -> BoolArray:
        """Whether each dependence level is on the boundary of perfect dependence, as opposed to independence."""
        return np.asarray(
            self.estimate["theta_on_boundary"]
            & (np.abs(self.make_copula(self.estimate["theta"]).tau) > PERFECT_TAU_THRESHOLD)
        )

    @property
    def is_independent(self) -> bool:
        """Whether every level is at the independence boundary, as when the family cannot represent the data's sign."""
        return bool(self.estimate["theta_on_boundary"].all() and self.estimate["llf"] < MAX_INDEPENDENT_LLF)

    @property
    def n_params(self) -> float:
        """The number of copula parameters, or their effective number if the likelihood is composite."""
        if self.stage.has_true_likelihood:
            return len(self.coordinates) + self.estimates_df
        return self.sandwich.effective_parameters

    @property
    def aic(self) -> float:
        """The copula's contribution to the AIC."""
        return 2 * self.n_params - 2 * self.estimate["llf"]


def select_by_aic(fits: list[CopulaFit]) -> CopulaFit:
    """Return the fit with the lowest AIC among those that are not independent, or `fits[0]` if there is none."""
    best_fit, min_aic = fits[0], math.inf
    # The AIC is at least -2 * llf, so testing that bound first avoids computing most of the sandwiches.
    for fit in sorted(fits, key=lambda fit: -fit.estimate["llf"]) if fits[1:] else []:
        if not fit.is_independent and -2 * fit.estimate["llf"] < min_aic and fit.aic < min_aic:
            best_fit, min_aic = fit, fit.aic
    return best_fit
