"""Reference implementation of the median model's error distribution, from the definitions in the manual."""

from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace

import numpy as np
from scipy import integrate, optimize, special, stats


class HeavyTailedBaseMeasure:
    squared_component, tail_component = stats.betaprime(1.5, 2, scale=2.25), stats.betaprime(2, 1, scale=3)

    def sf(self, atom):
        return 0.99 * self.squared_component.sf(atom**2) + 0.01 * self.tail_component.sf(atom)

    def ppf(self, p):
        return np.array(
            [
                0,
                *(
                    optimize.brentq(lambda atom, probability=probability: 1 - self.sf(atom) - probability, 0, 1e6)
                    for probability in p[1:-1]
                ),
                np.inf,
            ]
        )


def heavy_tailed_pdf(u):
    return 0.99 * 2 * stats.t.pdf(u, 4, scale=0.75) + 0.01 * stats.lomax.pdf(u, 1, scale=3)


# For each base measure: the distribution of the absolute error, and that of the uniform components' upper bounds.
BASE_MEASURES = {
    "exponential": (stats.expon(), stats.gamma(2)),
    "heavy": (SimpleNamespace(pdf=heavy_tailed_pdf), HeavyTailedBaseMeasure()),
}
GRID = np.sinh(np.linspace(-30, 30, 60_001)) / 100


@cache
def compute_partition_edges(base_measure, interval_count):
    return BASE_MEASURES[base_measure][1].ppf(np.arange(interval_count + 1) / interval_count)


@dataclass
class ErrorDistribution:
    """Standardised error. Without `atoms`, `weights` apply to equiprobable intervals of the base measure."""

    gamma: float
    smoothing_width: float = 0
    curvature: float = 0
    tail_parameter: float = 1
    weights: tuple = (1,)
    atoms: tuple = ()
    base_measure: str = "exponential"

    def __post_init__(self):
        self.weights = np.array(self.weights)
        half_grids = GRID[30_000:], -GRID[30_000:]
        right_integral, left_integral = (
            integrate.cumulative_simpson(self.compute_transform_derivative(e), x=abs(e), initial=0) for e in half_grids
        )
        self.transformed_grid = np.concatenate([-left_integral[:0:-1], right_integral])

    def compute_transform_derivative(self, e):
        x = 1 + self.curvature * e
        return 0.01 + 0.99 * np.exp(np.arcsinh(1 / self.tail_parameter) - np.arcsinh(x / self.tail_parameter))

    def compute_magnitude_and_derivative(self, e):
        if self.smoothing_width == 0:
            derivative = np.where(e < 0, self.gamma, 1 / self.gamma)
            return abs(e) * derivative, derivative
        v, kappa = np.interp(e, GRID, self.transformed_grid), np.tanh(np.log(self.gamma))
        root = np.hypot(v, self.smoothing_width)
        return abs(v - kappa * (root - self.smoothing_width)), (
            1 - kappa * v / root
        ) * self.compute_transform_derivative(e)

    def compute_density_and_survival(self, u):
        if len(self.atoms):
            active_weights = self.weights * (np.array(self.atoms) > u[..., None])
            return (active_weights / self.atoms).sum(-1), (active_weights * (1 - u[..., None] / self.atoms)).sum(-1)
        magnitude_distribution, atom_distribution = BASE_MEASURES[self.base_measure]
        interval_count = len(self.weights)
        edges = np.maximum(compute_partition_edges(self.base_measure, interval_count), u[..., None])
        density = -np.diff(magnitude_distribution.pdf(edges)) @ self.weights * interval_count
        return density, -np.diff(atom_distribution.sf(edges)) @ self.weights * interval_count - u * density

    def logpdf(self, e):
        magnitude, derivative = self.compute_magnitude_and_derivative(e)
        return np.log(self.compute_density_and_survival(magnitude)[0] * derivative / 2)

    def to_normal_scores(self, e):
        survival = self.compute_density_and_survival(self.compute_magnitude_and_derivative(e)[0])[1]
        return -np.sign(e) * special.ndtri(survival.clip(1e-300, 1) / 2)

    def from_normal_scores(self, normal_scores):
        low, high = np.full(np.shape(normal_scores), -30.0), np.full(np.shape(normal_scores), 30.0)
        for _ in range(32):
            middle = (low + high) / 2
            is_below = self.to_normal_scores(np.sinh(middle) / 100) < normal_scores
            low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
        return np.sinh(low) / 100


def build_correlation_matrix(structure, times, parameter, nugget):
    """Return the correlation matrix at `times`. `parameter` is rho, or the range if `structure` is exponential."""
    lags = np.abs(np.subtract.outer(times, times))
    if structure in ("independent", "cs"):
        off_diagonal = np.full(lags.shape, parameter if structure == "cs" else 0.0)
    else:
        off_diagonal = (1 - nugget) * (
            np.exp(-lags / parameter) if structure == "exponential" else parameter ** lags.round().astype(int)
        )
    return np.where(np.eye(len(times)), 1, off_diagonal)


def invert_cdf(cdf, probability):
    return optimize.brentq(lambda y: cdf(y) - probability, -1e4, 1e4)
