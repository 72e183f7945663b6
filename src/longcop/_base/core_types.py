"""The dicts and tuples that the core takes and returns. They are no file format: records map their keys."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from longcop._base.aliases import BoolArray, FloatArray

type StructureOptions = dict[str, float | str | Sequence[float]]
type CoreLabels = NDArray[np.int64]

type CoreOutcome = tuple[FloatArray, FloatArray, FloatArray, list[int], str, StructureOptions, bool, CoreLabels]


class CoreCovarianceParameters(TypedDict):
    x: FloatArray
    scale: float


class CoreEstimate(CoreCovarianceParameters):
    beta: FloatArray
    reml: bool


class CorePoint(CoreEstimate):
    beta_covariance: FloatArray


class CoreMixedFit(CorePoint):
    llf: float
    converged: bool
    singular: bool
    n_identified: int
    n_specified: int
    free_indices: list[int]
    fixed_indices: list[int]
    fixed_names: list[str]
    confounded_names: list[str]
    boundary_names: list[str]


class CoreRun(TypedDict):
    values: FloatArray
    diagnostics: FloatArray
    warmup: int
    n_divergent: int
    divergent_draws: NDArray[np.intp]


class CoreCopulaFit(TypedDict):
    theta: FloatArray
    df: float | None
    llf: float
    theta_on_boundary: BoolArray
    df_on_boundary: bool
    unimodal: bool
    converged: bool
    position: FloatArray


class CoreMedianSpecification(TypedDict):
    correlations: list[str]
    suffixes: list[str]
    nugget: bool
    names: list[str]
    scale_names: list[str]
    exact: bool
    outliers: bool
    size: int
    alpha: float
    has_heavy_tails: bool
