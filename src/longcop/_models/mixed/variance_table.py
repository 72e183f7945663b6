"""Standard errors and intervals for the covariance parameters."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from longcop._base.aliases import FloatArray
from longcop._base.core_types import CoreMixedFit
from longcop._inference.delta_method import DeltaMethod
from longcop._models.mixed.data import MixedModelData
from longcop._native import core

MAX_PROFILED_PARAMETERS = 12
MAX_WALD_RELATIVE_SE = 0.1


def build_variance_table(
    data: MixedModelData, fit: CoreMixedFit, delta_method: DeltaMethod, tail_probability: float, threads: int
) -> tuple[pd.DataFrame, str]:
    """Return the table of covariance parameters, and the name of the interval method, "Wald" or "profile"."""
    design = data.design
    parameters = design.report_variances(fit)
    kind = np.array([parameter.kind for parameter in parameters])
    estimate = design.get_variance_values(delta_method.points[0])
    is_scale_dependent = (kind == core.ParameterKind.VARIANCE) | (kind == core.ParameterKind.COVARIANCE)
    sampling_variance = delta_method.compute_variance(design.get_variance_values, estimate)
    se = np.sqrt(sampling_variance + is_scale_dependent * estimate**2 * 2 / delta_method.residual_df)
    reported_values = np.array([parameter.value for parameter in parameters])
    se[(se == 0) | (reported_values == 0) | np.isinf(reported_values)] = np.nan
    se[delta_method.find_undetermined_elements(design.get_variance_values, estimate)] = np.nan

    # Wald intervals are inaccurate near a boundary and for strongly correlated estimates. For precise estimates they
    # agree with the profile-likelihood intervals, which cost several fits each.
    magnitude = np.where(kind == core.ParameterKind.CORRELATION, 1 - estimate**2, estimate)
    is_imprecise = ~(se < MAX_WALD_RELATIVE_SE * magnitude) & (kind != core.ParameterKind.COVARIANCE)
    method, bounds = "Wald", _compute_wald_intervals(estimate, se, kind, tail_probability)
    if fit["converged"] and len(parameters) <= MAX_PROFILED_PARAMETERS and (fit["singular"] or is_imprecise.any()):
        profile_bounds = design.compute_profile_intervals(fit, special.ndtri(tail_probability) ** 2, threads)
        if len(profile_bounds):
            method, bounds = "profile", profile_bounds.T
    lower, upper = bounds
    columns = {"estimate": reported_values, "se": se, "lower": lower, "upper": upper}
    return pd.DataFrame(columns, [parameter.name for parameter in parameters]), method


def _compute_wald_intervals(
    estimate: FloatArray, se: FloatArray, kind: NDArray[np.object_], tail_probability: float
) -> FloatArray:
    """Return the lower and upper bounds, each computed on a scale that respects the range of its `kind`."""
    probabilities = np.array([[tail_probability], [1 - tail_probability]])
    normal_offsets = special.ndtri(probabilities) * se
    with np.errstate(all="ignore"):  # Each formula is evaluated for all parameters, but selected for one kind.
        dof = np.maximum(2 * (estimate / se) ** 2, 1)
        bounds: FloatArray = np.select(
            [
                kind == core.ParameterKind.VARIANCE,
                kind == core.ParameterKind.POSITIVE,
                kind == core.ParameterKind.CORRELATION,
            ],
            [
                dof * estimate / special.chdtri(dof, probabilities),
                estimate * np.exp(normal_offsets / estimate),
                np.tanh(np.arctanh(estimate) + normal_offsets / (1 - estimate**2)),
            ],
            estimate + normal_offsets,
        )
    return bounds
