"""Tables and quantiles from Student's t distribution."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from longcop._base.aliases import FloatArray
from longcop._base.validation import compute_tail_probability

_MIN_INTERPOLATED_COUNT = 1000
_MIN_INTERPOLATED_DOF = 2
_CHEBYSHEV_DEGREE = 20


def build_t_table(
    estimates: ArrayLike,
    standard_errors: ArrayLike,
    dof: FloatArray,
    confidence_level: float,
    names: Any,
    null_values: FloatArray | float = 0.0,
) -> pd.DataFrame:
    estimate, se = np.asarray(estimates), np.asarray(standard_errors)
    t = (estimate - null_values) / se
    half_width = -special.stdtrit(dof, compute_tail_probability(confidence_level)) * se
    tests = {"t": t, "p": 2 * special.stdtr(dof, -np.abs(t))}
    interval = {"lower": estimate - half_width, "upper": estimate + half_width}
    return pd.DataFrame({"estimate": estimate, "se": se, "dof": dof} | tests | interval, pd.Index(names))


def compute_t_quantiles(dof: FloatArray, tail_probability: float) -> FloatArray:
    """Return the t quantile with upper tail `tail_probability`, for each element of `dof`."""
    if len(dof) < _MIN_INTERPOLATED_COUNT or dof.min() < _MIN_INTERPOLATED_DOF:
        return np.asarray(-special.stdtrit(dof, tail_probability))
    # The quantile is slow to compute but smooth in 1 / dof, so it is interpolated.
    series = np.polynomial.Chebyshev.interpolate(
        lambda inverse_dof: -special.stdtrit(1 / inverse_dof, tail_probability), _CHEBYSHEV_DEGREE, [0, 1 / dof.min()]
    )
    return np.asarray(series(1 / dof))
