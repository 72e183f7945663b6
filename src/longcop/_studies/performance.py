"""Performance measures of an estimator, with their Monte Carlo standard errors (Morris, White and Crowther 2019)."""

import math

import numpy as np

from longcop._base.aliases import FloatArray

MEASURES = ("bias", "bias_percent", "mcsd", "mean_se", "mse", "mise", "coverage", "length", "power")


def compute_scalar_measures(values: FloatArray, truth: float) -> dict[str, float]:
    """Return the performance measures of a scalar parameter whose true value is `truth`.

    `values` has a row of `SCALAR_COLUMNS` per replicate. A missing interval counts as neither covering `truth` nor
    excluding zero.
    """
    estimate, se, lower, upper = values.T
    errors, has_intervals = estimate - truth, not np.isnan(upper).all()
    measures = {"mean": float(estimate.mean())}
    measures |= _compute_mean_and_mcse("bias", errors) | _compute_mean_and_mcse("mse", errors**2)
    squared_deviations = (estimate - estimate.mean()) ** 2 * len(errors) / max(len(errors) - 1, 1)
    variance = _compute_mean_and_mcse("variance", squared_deviations)
    # The standard error of `mcsd` uses the fourth moment, since the estimates need not be normally distributed.
    mcsd = math.sqrt(variance["variance"]) if len(errors) > 1 else math.nan
    measures |= {"mcsd": mcsd, "mcsd_mcse": variance["variance_mcse"] / (2 * mcsd or 1)}
    measures |= _compute_mean_and_mcse("mean_se", se)
    if truth != 0:
        measures |= {
            "bias_percent": 100 * measures["bias"] / truth,
            "bias_percent_mcse": 100 * measures["bias_mcse"] / abs(truth),
        }
    if has_intervals:
        measures |= _compute_mean_and_mcse("coverage", 1.0 * ((lower <= truth) & (truth <= upper)))
        measures |= _compute_mean_and_mcse("length", upper - lower)
        measures |= _compute_mean_and_mcse("power", 1.0 * ((lower <= upper) & ((lower > 0) | (upper < 0))))
    return measures


def compute_curve_measures(values: FloatArray) -> dict[str, float]:
    """Return the performance measures of a curve, where `values` has a row of `CURVE_COLUMNS` per replicate."""
    error, squared_error, covered, length = values.T
    covered = covered if np.isnan(covered).all() else np.nan_to_num(covered)
    return (
        _compute_mean_and_mcse("bias", error)
        | _compute_mean_and_mcse("mise", squared_error)
        | _compute_mean_and_mcse("coverage", covered)
        | _compute_mean_and_mcse("length", length)
    )


def _compute_mean_and_mcse(name: str, values: FloatArray) -> dict[str, float]:
    """Return the mean of the non-NaN `values` as `name`, and its Monte Carlo standard error as `{name}_mcse`."""
    values = values[~np.isnan(values)]
    mean = float(values.mean()) if len(values) else math.nan
    sd = float(values.std(ddof=1)) if len(values) > 1 and math.isfinite(mean) else math.nan
    return {name: mean, f"{name}_mcse": sd / math.sqrt(len(values) or 1)}
