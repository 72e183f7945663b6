"""The measures of dependence, with their sandwich standard errors and confidence intervals."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from longcop._base.aliases import FloatArray, FloatSeries
from longcop._base.validation import compute_tail_probability
from longcop._inference.t_distribution import compute_t_quantiles
from longcop._models.joint.copula_fit import CopulaFit
from longcop._native import core
from longcop.copulas import FAMILIES

MEASURES = ("theta", "tau", "spearman", "tail_lower", "tail_upper")
_CORE_MEASURES = dict(
    zip(
        MEASURES,
        [None, core.Measure.TAU, core.Measure.SPEARMAN, core.Measure.TAIL_LOWER, core.Measure.TAIL_UPPER],
        strict=True,
    )
)
DIFFERENCE_STEP = 1e-4
"""The step size of finite differences, in the link of theta or in 1 / df."""
FALLBACK_DOF = 1000
"""The degrees of freedom of a t quantile if the sandwich gives NaN for them."""
MIN_INTERPOLATED_POINTS = 500
CHEBYSHEV_DEGREE = 60
CHEBYSHEV_TOLERANCE = 1e-13


def evaluate_measures(fit: CopulaFit, rows: FloatArray, confidence_level: float) -> dict[str, FloatArray]:
    """Return every measure at `rows` of the dependence's design, with tau's standard error and interval."""
    copula = fit.make_copula(fit.compute_theta(rows))
    tau = np.asarray(copula.tau)
    derived_measures = {name: _interpolate_measure(tau, partial(_compute_measure, fit, name)) for name in MEASURES[2:]}
    se, _, lower, upper = _compute_tau_interval(fit, rows, tau, confidence_level)
    return {
        "theta": np.asarray(copula.theta),
        "tau": tau,
        **derived_measures,
        "tau_se": se,
        "tau_lower": lower,
        "tau_upper": upper,
    }


def build_estimates(fit: CopulaFit) -> FloatSeries:
    """Return every measure at each dependence level, or an empty series if the design is not tabulated."""
    if not fit.design.is_tabulated:
        return pd.Series(dtype=float)
    copula = fit.make_copula(fit.estimate["theta"])
    names = [name + suffix for suffix in fit.design.suffixes for name in MEASURES]
    return pd.Series(np.column_stack([getattr(copula, name) for name in MEASURES]).ravel(), names)


def build_table(fit: CopulaFit, confidence_level: float) -> pd.DataFrame:
    """Return `build_estimates` and any estimated `df`, in the columns `estimate`, `se`, `dof`, `lower` and `upper`."""
    values, rows = build_estimates(fit), fit.design.rows[: fit.design.level_count * fit.design.is_tabulated]
    tau = np.asarray(fit.make_copula(fit.compute_theta(rows)).tau)
    se, dof, lower, upper = _compute_tau_interval(fit, rows, tau, confidence_level)
    statistics = np.full((len(rows), len(MEASURES), 4), np.nan)
    valid_rows = np.flatnonzero(~np.isnan(se))
    for measure_index, name in enumerate(MEASURES):
        bounds = _compute_measure(fit, name, lower[valid_rows]), _compute_measure(fit, name, upper[valid_rows])
        measure_se = core.compute_measure_se(fit.kernel, _CORE_MEASURES[name], tau[valid_rows], se[valid_rows])
        statistics[valid_rows, measure_index] = np.column_stack(
            [measure_se, dof[valid_rows], np.minimum(*bounds), np.maximum(*bounds)]
        )
        if fit.estimates_df and name in MEASURES[2:]:
            for row_index in valid_rows:
                statistics[row_index, measure_index] = _compute_interval_with_df(
                    fit, name, rows[row_index], confidence_level
                )
    frame = pd.DataFrame(statistics.reshape(-1, 4), values.index, ["se", "dof", "lower", "upper"])
    frame.insert(0, "estimate", values)
    if fit.estimates_df:
        frame.loc["df"] = _build_df_row(fit, confidence_level)
    return frame


def _compute_measure(fit: CopulaFit, name: str, tau: FloatArray) -> FloatArray:
    return np.asarray(getattr(fit.make_copula(fit.kernel.theta_from_tau(tau)), name))


def _interpolate_measure(tau: FloatArray, function: Callable[[FloatArray], FloatArray]) -> FloatArray:
    """Evaluate `function` at `tau`, interpolating if there are many points, since each may need a quadrature."""
    if len(tau) < MIN_INTERPOLATED_POINTS or tau.min() == tau.max():
        return function(tau)
    series = np.polynomial.Chebyshev.interpolate(function, CHEBYSHEV_DEGREE, [tau.min(), tau.max()])
    series = series.trim(CHEBYSHEV_TOLERANCE)
    return np.asarray(np.clip(series(tau), *np.sort(function(np.array([tau.min(), tau.max()])))))


def _compute_tau_interval(
    fit: CopulaFit, rows: FloatArray, tau: FloatArray, confidence_level: float
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
    """Return tau's standard error, degrees of freedom, and lower and upper confidence limits.

    The interval is symmetric in atanh(tau), which unlike a log link does not diverge at independence.
    """
    contrasts = fit.to_sandwich_contrasts(rows)
    se = core.compute_tau_se(fit.kernel, rows @ fit.coordinates, fit.sandwich.compute_se(contrasts))
    dof = fit.sandwich.compute_dof(contrasts)
    t_quantiles = compute_t_quantiles(np.nan_to_num(dof, nan=FALLBACK_DOF), compute_tail_probability(confidence_level))
    half_width = t_quantiles * se / (1 - tau**2)
    is_one_sided = len(FAMILIES[fit.copula_spec.family].rotations) > 1
    is_negative = fit.copula_spec.rotation in (90, 270)
    min_tau = 0 if is_one_sided and not is_negative else -core.MAX_FITTED_TAU
    max_tau = 0 if is_negative else core.MAX_FITTED_TAU
    lower, upper = (np.clip(np.tanh(np.arctanh(tau) + sign * half_width), min_tau, max_tau) for sign in (-1, 1))
    return se, dof, lower, upper


def _compute_interval_with_df(fit: CopulaFit, name: str, row: FloatArray, confidence_level: float) -> list[float]:
    """Return the standard error, degrees of freedom and confidence limits of a measure that depends on theta and df.

    The limits are the values of the measure `name` at the two points of the confidence ellipse of (link, 1 / df) where
    its linear approximation is most extreme.
    """
    contrasts = np.vstack([np.append(row, 0), np.eye(len(row) + 1)[-1]])
    estimate = np.array([row @ fit.coordinates, 1 / (fit.estimate["df"] or 1)])

    def evaluate_measure(point: FloatArray) -> float:
        df = 1 / float(np.clip(point[1], 1 / core.MAX_FITTED_DF, 1 / core.MIN_FITTED_DF))
        return float(getattr(fit.make_copula(fit.kernel.theta_from_link(point[:1])[0], df), name))

    differences = [
        evaluate_measure(estimate + step) - evaluate_measure(estimate - step) for step in DIFFERENCE_STEP * np.eye(2)
    ]
    gradient = np.array(differences) / (2 * DIFFERENCE_STEP)
    if fit.estimate["df_on_boundary"]:
        if name != "spearman":
            return [np.nan] * 4
        gradient[1] = 0
    direction = (gradient / (np.abs(gradient).max() or 1) if gradient.any() else np.array([1.0, 0]))[None] @ contrasts
    (se,), (dof,) = fit.sandwich.compute_se(direction), fit.sandwich.compute_dof(direction)
    t_quantile = -special.stdtrit(dof, compute_tail_probability(confidence_level))
    shift = t_quantile * contrasts @ fit.sandwich.covariance @ direction[0] / se
    return [
        se * np.abs(gradient).max(),
        dof,
        *sorted([evaluate_measure(estimate - shift), evaluate_measure(estimate + shift)]),
    ]


def _build_df_row(fit: CopulaFit, confidence_level: float) -> list[float]:
    """Return the table row of `df`. The interval is symmetric in 1 / df, so its upper limit may be infinite."""
    df, contrast = fit.estimate["df"] or 1, np.eye(len(fit.coordinates) + 1)[-1:]
    (se,), (dof,) = fit.sandwich.compute_se(contrast), fit.sandwich.compute_dof(contrast)
    half_width = -special.stdtrit(dof, compute_tail_probability(confidence_level)) * se
    return [
        df,
        se * df**2,
        dof,
        1 / (1 / df + half_width),
        np.inf if half_width >= 1 / df else 1 / (1 / df - half_width),
    ]
