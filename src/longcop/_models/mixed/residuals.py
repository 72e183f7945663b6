"""The kinds of residual, in the panel's sorted order."""

from collections.abc import Callable
from typing import Literal, get_args

import numpy as np

from longcop._base.aliases import FloatArray
from longcop._base.core_types import CorePoint
from longcop._base.validation import check_choice
from longcop._models.mixed.data import MixedModelData

ResidualKind = Literal["marginal", "conditional", "standardised", "standardized", "innovation"]


def compute_fitted_values(data: MixedModelData, fit: CorePoint, effects: FloatArray | None) -> FloatArray:
    """Return X beta, plus Z b if the subjects' `effects` are given."""
    fitted: FloatArray = data.fixed.values @ fit["beta"] + data.offset
    if effects is not None:
        visit_counts = np.diff(data.panel.offsets)
        for z, effect in zip(data.covariance.random.values.T, effects.T, strict=True):
            fitted += z * np.repeat(effect, visit_counts)
    return fitted


def compute_residuals(
    data: MixedModelData, fit: CorePoint, kind: str, get_effects: Callable[[], FloatArray], threads: int
) -> FloatArray:
    check_choice("kind", kind, get_args(ResidualKind))
    if kind == "innovation":
        return data.design.compute_innovations(fit, threads)
    residuals = data.y - compute_fitted_values(data, fit, None if kind == "marginal" else get_effects())
    if kind in ("marginal", "conditional"):
        return residuals
    # Without a nugget, a row at a process's origin has no error at all.
    standard_deviations = np.sqrt(data.design.compute_error_variances(fit))
    return np.divide(residuals, standard_deviations, out=np.zeros_like(residuals), where=standard_deviations > 0)
