"""A simulated study of a skewed outcome."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import special

from longcop._base.aliases import FloatArray
from longcop._base.seeds import Seed, make_rng
from longcop._base.validation import check_choice, validate_integer

_VISIT_COUNT = 5
_MAX_SUBJECTS = 10_000_000
_OUTLIER_PROBABILITY, _OUTLIER_SCALE = 0.1, 5


def _to_split_exponential(normal_scores: FloatArray) -> FloatArray:
    return np.asarray(-(np.log(2) + special.log_ndtr(-np.abs(normal_scores))) * np.where(normal_scores > 0, 2, -0.5))


# Each function maps normal scores to errors with median 0.
_ERROR_TRANSFORMS: dict[str, Callable[[FloatArray], FloatArray]] = {
    "split-exponential": _to_split_exponential,
    "lognormal": np.expm1,
    "gumbel": lambda z: np.log(np.log(2) / -special.log_ndtr(z)),
    "outliers": np.expm1,
    "heteroscedastic": np.expm1,
}


def simulate_skewed(n_subjects: int = 50, errors: str = "lognormal", *, seed: Seed = None) -> pd.DataFrame:
    """Simulate a study with a skewed outcome, at five uniform random times from 0 to 5 per subject.

    The median of `y` is `3 * x - 2 * z + (t - 2) ** 2`, where `x` varies by visit and `z` by subject. The errors'
    normal scores have the correlation `0.7 * exp(-lag / 3)`. No row describes a real subject.

    Parameters
    ----------
    n_subjects : int, default 50
        The number of subjects, from 2 to 10,000,000.
    errors : {"lognormal", "split-exponential", "gumbel", "outliers", "heteroscedastic"}, default "lognormal"
        The error distribution, which has median 0. `"outliers"` multiplies the lognormal errors by 5 in about a tenth
        of the subjects, and `"heteroscedastic"` multiplies them by `exp(0.4 * x)`.
    seed : int or numpy.random.Generator, optional
        The random seed or generator.

    Returns
    -------
    pandas.DataFrame
        Five rows per subject, with the columns `id`, `t`, `x`, `z` and `y`.

    Examples
    --------
    >>> from longcop.datasets import simulate_skewed
    >>> simulate_skewed(20, seed=1).shape
    (100, 5)
    """
    check_choice("errors", errors, _ERROR_TRANSFORMS)
    rng, subject_count = make_rng(seed), validate_integer("n_subjects", n_subjects, 2, _MAX_SUBJECTS)
    t = np.sort(rng.uniform(0, 5, (subject_count, _VISIT_COUNT)))
    x, z, normal_scores = rng.normal(size=t.shape), rng.normal(size=(subject_count, 1)), rng.normal(size=t.shape)
    for visit in range(1, _VISIT_COUNT):
        correlation = np.exp((t[:, visit - 1] - t[:, visit]) / 3)
        normal_scores[:, visit] = (
            correlation * normal_scores[:, visit - 1] + np.sqrt(1 - correlation**2) * normal_scores[:, visit]
        )
    error_values = _ERROR_TRANSFORMS[errors](np.sqrt(0.7) * normal_scores + np.sqrt(0.3) * rng.normal(size=t.shape))
    if errors == "outliers":
        error_values *= np.where(rng.uniform(size=(subject_count, 1)) < _OUTLIER_PROBABILITY, _OUTLIER_SCALE, 1)
    if errors == "heteroscedastic":
        error_values *= np.exp(0.4 * x)
    columns = {
        "id": np.arange(1, subject_count + 1)[:, None],
        "t": t,
        "x": x,
        "z": z,
        "y": 3 * x - 2 * z + (t - 2) ** 2 + error_values,
    }
    frame = pd.DataFrame({name: np.broadcast_to(values, t.shape).ravel() for name, values in columns.items()})
    frame.attrs["simulated"] = True
    return frame
