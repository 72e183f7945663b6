"""Types of the extension modules `_core_baseline`, `_core_v3` and `_core_v4`."""

from enum import Enum
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from longcop._base.validation import FloatArray, IndexArray
from longcop._inference.bootstrap import BootstrapOptions
from longcop._inference.sampling import SamplerOptions
from longcop._models.mixed.prediction_data import PredictionData
from longcop.serial import StructureOptions

def debye(order: int, x: FloatArray, /) -> FloatArray: ...
def uses_time(structure: str, /) -> bool: ...
def stated_covariance(structure: str, options: StructureOptions, times: FloatArray, /) -> FloatArray: ...
def covariogram(options: StructureOptions, distances: FloatArray, /) -> FloatArray: ...
def check_kernel(options: StructureOptions, /) -> None: ...
def knot_positions(options: StructureOptions, first: float, last: float, /) -> list[float]: ...
def order_rows(subjects: IndexArray, time: FloatArray, /) -> tuple[IndexArray, IndexArray]: ...
def diagnose(values: FloatArray, chains: int, /) -> FloatArray: ...

class Prior:
    @staticmethod
    def normal(mean: float, sd: float, /) -> Prior: ...
    @staticmethod
    def half_t(df: float, scale: float, /) -> Prior: ...
    @staticmethod
    def log_normal(mean_log: float, sd_log: float, /) -> Prior: ...
    @staticmethod
    def gamma(shape: float, rate: float, /) -> Prior: ...
    @staticmethod
    def inverse_gamma(shape: float, scale: float, /) -> Prior: ...
    @staticmethod
    def beta(a: float, b: float, lower: float, upper: float, /) -> Prior: ...

class Run(TypedDict):
    values: FloatArray
    diagnostics: FloatArray
    warmup: int
    n_divergent: int
    divergent_draws: NDArray[np.intp]

class Function(Enum):
    LOG_DENSITY = 0
    DENSITY = 1
    CDF = 2
    HFUNC = 3
    HINV = 4

class Measure(Enum):
    TAU = 0
    SPEARMAN = 1
    TAIL_LOWER = 2
    TAIL_UPPER = 3

class Copula:
    def __init__(self, family: str, rotation: int, df: float | None, /) -> None: ...
    def check_theta(self, theta: FloatArray, /) -> None: ...
    def theta_from_tau(self, tau: FloatArray, /) -> FloatArray: ...
    def transposed(self) -> Copula: ...
    def link(self, theta: FloatArray, /) -> FloatArray: ...
    def theta_from_link(self, eta: FloatArray, /) -> FloatArray: ...
    def measure(self, measure: Measure, theta: FloatArray, /) -> FloatArray: ...
    def evaluate(
        self,
        function: Function,
        theta: FloatArray,
        u: FloatArray,
        v: FloatArray,
        scores: bool,
        threads: int,
        out: FloatArray,
        /,
    ) -> None: ...
    def sample(self, theta: FloatArray, seed: int, threads: int, u: FloatArray, v: FloatArray, /) -> None: ...

class CopulaFit(TypedDict):
    theta: FloatArray
    df: float | None
    llf: float
    theta_on_boundary: NDArray[np.bool_]
    df_on_boundary: bool
    unimodal: bool
    converged: bool
    position: FloatArray

class Fitter:
    def __init__(self, family: str, rotation: int, df: float | None, /) -> None: ...
    def fit(self, u: FloatArray, v: FloatArray, threads: int, /) -> CopulaFit: ...

class Estimate(TypedDict):
    x: FloatArray
    beta: FloatArray
    scale: float
    reml: bool

class Point(Estimate):
    beta_covariance: FloatArray

class Kind(Enum):
    CORRELATION = 0
    POSITIVE = 1
    VARIANCE = 2
    COVARIANCE = 3

class Reported:
    name: str
    value: float
    kind: Kind

class MixedFit(Point):
    llf: float
    converged: bool
    singular: bool
    n_identified: int
    n_stated: int
    free: list[int]
    pinned: list[int]
    held: list[str]
    confounded: list[str]
    on_boundary: list[str]

def satterthwaite(variances: FloatArray, spread: FloatArray, residual_df: float, /) -> FloatArray: ...

class Design:
    def __init__(
        self,
        y: FloatArray,
        x: FloatArray,
        z: FloatArray,
        time: FloatArray,
        offsets: IndexArray,
        groups: IndexArray,
        serial: str,
        options: StructureOptions,
        nugget: bool,
        blocks: list[int],
        names: list[str],
        levels: list[str],
        /,
    ) -> None: ...
    def fit(self, reml: bool, threads: int, identified: bool, /) -> MixedFit: ...
    def stated_names(self) -> list[str]: ...
    def stated(self, values: FloatArray, /) -> Estimate: ...
    def covariance(self, fit: Estimate, subject: int, /) -> FloatArray: ...
    def simulate(self, fit: Estimate, seed: int, /) -> FloatArray: ...
    def bootstrap(
        self, fit: Estimate, with_variances: bool, options: BootstrapOptions, /
    ) -> tuple[FloatArray, int]: ...
    def sensitivity(self, fit: MixedFit, threads: int, /) -> tuple[list[Point], FloatArray, float]: ...
    def predict(
        self, fit: Point, targets: PredictionData, threads: int, /
    ) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]: ...
    def from_earlier_rows(
        self, fit: Point, targets: PredictionData, when: FloatArray, threads: int, /
    ) -> FloatArray: ...
    def sample(
        self, priors: dict[str, Prior], options: SamplerOptions, /
    ) -> tuple[Run, list[str], int, FloatArray, FloatArray]: ...
    def predictive_quantiles(
        self, states: FloatArray, targets: PredictionData, levels: FloatArray, threads: int, /
    ) -> FloatArray: ...
    def draw_latent(self, states: FloatArray, targets: PredictionData, seed: int, threads: int, /) -> FloatArray: ...
    def subject_log_likelihoods(self, states: FloatArray, threads: int, /) -> FloatArray: ...
    def profile_intervals(self, fit: MixedFit, rise: float, threads: int, /) -> FloatArray: ...
    def variances(self, fit: Estimate, /) -> list[Reported]: ...
    def variance_values(self, fit: Estimate, /) -> FloatArray: ...
    def error_variances(self, fit: Estimate, /) -> FloatArray: ...
    def marginal_deviations(self, fit: Estimate, /) -> FloatArray: ...
    def innovations(self, fit: Estimate, threads: int, /) -> FloatArray: ...
    def pair_covariances(self, fit: Estimate, earlier: IndexArray, later: IndexArray, /) -> FloatArray: ...
    def robust_covariance(self, fit: Estimate, threads: int, /) -> FloatArray: ...
    def robust_dof(self, fit: Estimate, contrasts: FloatArray, q: int, threads: int, /) -> FloatArray: ...

MOST_EFFECTS: int
LEAST_PAIRS: int
LEAST_SUBJECTS: int
MOST_COORDINATES: int

type Part = tuple[Design, Estimate, IndexArray, IndexArray, IndexArray]

class Joint:
    def __init__(
        self, margins: list[list[Part]], innovation: bool, offsets: IndexArray, rows: FloatArray, threads: int, /
    ) -> None: ...
    def scores(self) -> list[FloatArray]: ...
    def fit(self, fitter: Fitter, threads: int, /) -> CopulaFit: ...
    def sandwich(self, fitter: Fitter, fit: CopulaFit, threads: int, /) -> tuple[FloatArray, FloatArray, float]: ...
    def departures(self, fitter: Fitter, fit: CopulaFit, threads: int, /) -> FloatArray: ...
    def bootstrap(
        self, fitter: Fitter, fit: CopulaFit, measures: bool, contrasts: FloatArray, options: BootstrapOptions, /
    ) -> tuple[FloatArray, int]: ...

class JointSimulator:
    def __init__(self, joint: Joint, copula: Copula, theta: FloatArray, /) -> None: ...
    def draw(self, seed: int, /) -> list[list[FloatArray]]: ...

def conditional_scores(
    copula: Copula, theta: FloatArray, given: FloatArray, levels: FloatArray, threads: int, /
) -> FloatArray: ...
def spline_basis(degree: int, edges: FloatArray, times: FloatArray, values: FloatArray, /) -> None: ...
def fit_l1(x: FloatArray, y: FloatArray, names: list[str], /) -> tuple[FloatArray, float, bool, FloatArray]: ...
def l1_sandwich_root(
    x: FloatArray, y: FloatArray, beta: FloatArray, basis: FloatArray, offsets: IndexArray, /
) -> FloatArray: ...
def detect_resolution(recorded: FloatArray, /) -> float: ...

class MedianSpecification(TypedDict):
    correlations: list[str]
    suffixes: list[str]
    nugget: bool
    names: list[str]
    scale_names: list[str]
    exact: bool
    outliers: bool
    size: int
    alpha: float
    heavy: bool

class MedianDesign:
    def __init__(
        self,
        y: FloatArray,
        lower: FloatArray,
        upper: FloatArray,
        x: FloatArray,
        w: FloatArray,
        time: FloatArray,
        offsets: IndexArray,
        groups: IndexArray,
        stated: MedianSpecification,
        /,
    ) -> None: ...
    def sample(self, priors: dict[str, Prior], options: SamplerOptions, /) -> tuple[Run, list[str]]: ...
    def recorded(self) -> tuple[list[str], int]: ...
    def deviance(self, at: FloatArray | None, repeats: int, /) -> tuple[float, FloatArray, FloatArray]: ...
    def predictive_quantiles(
        self,
        draws: FloatArray,
        group: int,
        subjects: IndexArray,
        x: FloatArray,
        w: FloatArray,
        time: FloatArray,
        levels: FloatArray,
        threads: int,
        /,
    ) -> FloatArray: ...
    def predictive_draws(
        self,
        draws: FloatArray,
        group: int,
        subjects: IndexArray,
        x: FloatArray,
        w: FloatArray,
        time: FloatArray,
        seed: int,
        threads: int,
        /,
    ) -> FloatArray: ...
    def subject_log_likelihoods(self, draws: FloatArray, threads: int, /) -> FloatArray: ...
    def normal_scores(self, draws: FloatArray, threads: int, /) -> FloatArray: ...
    def error_densities(self, draws: FloatArray, group: int, values: FloatArray, /) -> FloatArray: ...
    def mean_correlations(self, draws: FloatArray, group: int, lags: FloatArray, /) -> FloatArray: ...

type Labels = NDArray[np.int64]
type OutcomeFields = tuple[FloatArray, FloatArray, FloatArray, list[int], str, StructureOptions, bool, Labels]

# Each fit is a tuple of the fields of its result in `longcop.arrays`.
def fit_mixed(
    subject: Labels, time: FloatArray, outcome: OutcomeFields, reml: bool, inference: bool, threads: int, /
) -> tuple[Any, ...]: ...
def fit_joint(
    subject: Labels,
    time: FloatArray,
    first: OutcomeFields,
    second: OutcomeFields,
    copula: str,
    rotation: int,
    df: float | None,
    innovation: bool,
    by: Labels,
    reml: bool,
    inference: bool,
    threads: int,
    /,
) -> tuple[Any, ...]: ...
def fit_median(subject: Labels, y: FloatArray, x: FloatArray, inference: bool, /) -> tuple[Any, ...]: ...
def design_of(subject: Labels, time: FloatArray, outcome: OutcomeFields, /) -> Design: ...
def sorted_rows(
    subject: Labels, time: FloatArray, y: FloatArray, x: FloatArray, scale: FloatArray, by: Labels, /
) -> tuple[IndexArray, IndexArray, FloatArray, FloatArray, FloatArray, FloatArray, IndexArray, list[int]]: ...

kernels: object
"""The capsule of `cpp/bindings/c_api.h`."""
