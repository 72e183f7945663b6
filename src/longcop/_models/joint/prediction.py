"""Prediction of one outcome given the other, and joint probabilities of both."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from longcop._base.aliases import FloatArray
from longcop._base.exceptions import DataError, ModelError, RowError
from longcop._base.messages import Advice
from longcop._base.validation import compute_tail_probability, to_float_array
from longcop._data.frame import Frame, check_index
from longcop._data.prediction_data import annotate_new_row_errors
from longcop._data.response import evaluate_response, resolve_response
from longcop._inference.t_distribution import compute_t_quantiles
from longcop._models.joint.copula_fit import CopulaFit
from longcop._models.joint.measures import DIFFERENCE_STEP, FALLBACK_DOF
from longcop._native import core

type OutcomeLimits = Mapping[str, ArrayLike] | None

MIN_PROBABILITY, MAX_PROBABILITY = 1e-300, 1 - 1e-16
"""Probabilities are clipped to this range, so that their logits are finite."""


def read_new_frame(fit: CopulaFit, new: Any) -> Frame:
    """Return `new` as a `Frame` whose columns are encoded like those of the fitted data."""
    first_columns, second_columns = (data.panel.columns for data in fit.stage.data.margin_data)
    return Frame(new, fitted_columns={**first_columns, **second_columns, **fit.design.columns})


def predict_conditional(
    fit: CopulaFit, new: Any, outcome: str | None, population: bool, confidence_level: float
) -> pd.DataFrame:
    """Return the table of `CopulaResult.predict`."""
    frame, tail_probability = read_new_frame(fit, new), compute_tail_probability(confidence_level)
    responses = [resolve_response(frame, data.formula.response) for data in fit.stage.data.margin_data]
    is_missing = [
        any(name not in frame or frame[name].find_missing().all() for name in response.columns)
        for response in responses
    ]
    target_index = _find_outcome_index(fit, outcome) if outcome is not None else int(is_missing != [True, False])
    given_index = 1 - target_index
    if is_missing[given_index] and len(frame.index):
        advice = Advice(python="use the predict of its entry in margins", command="fit it by longcop mixed")
        raise DataError(
            t"To predict {responses[target_index].text}, the new data need {responses[given_index].text}. "
            t"For one outcome alone, {advice}."
        )
    with annotate_new_row_errors(frame):
        given_values = evaluate_response(responses[given_index], frame.require_complete(responses[given_index].columns))
        mean, sd = _predict_margin_moments(fit, target_index, frame, population)
        given_mean, given_sd = _predict_margin_moments(fit, given_index, frame, population)
        kernel = fit.kernel if target_index == 1 else fit.kernel.transpose_arguments()
        theta = fit.compute_theta(fit.design.evaluate_new_rows(frame))
        normal_quantiles = special.ndtri([0.5, tail_probability, 1 - tail_probability])
        given_scores = (given_values - given_mean) / given_sd
        predictions = core.compute_conditional_scores(kernel, theta, given_scores, normal_quantiles, fit.stage.threads)
        if len(invalid_rows := np.flatnonzero(~np.isfinite(predictions).all(axis=1))):
            distance = f"{abs(given_scores[invalid_rows[0]]):.3g} standard deviations from its mean"
            raise RowError(
                f"{responses[given_index].text} lies {distance}, too extreme to predict from.", int(invalid_rows[0])
            )
    # The second column is a standard deviation, so it is scaled but not shifted.
    predictions = predictions * sd[:, None] + mean[:, None] * [1, 0, 1, 1, 1]
    return pd.DataFrame(predictions, frame.index, ["mean", "se", "median", "lower", "upper"])


def compute_probability(
    fit: CopulaFit,
    new: Any,
    below: OutcomeLimits,
    above: OutcomeLimits,
    quantiles: bool,
    population: bool,
    confidence_level: float,
) -> pd.DataFrame:
    """Return the table of `CopulaResult.probability`. Its intervals are symmetric on the logit scale."""
    if new is None and not (quantiles and fit.design.is_constant):
        raise ModelError("These probabilities depend on the predictors. Give a frame of them as the first argument.")
    frame = read_new_frame(fit, pd.DataFrame(index=[0]) if new is None else new)
    tail_probability = compute_tail_probability(confidence_level)
    with annotate_new_row_errors(frame):
        u, v = _compute_probability_bounds(fit, frame, below, above, quantiles, population)
        rows = fit.design.evaluate_new_rows(frame)

    def compute_mass(shift: float = 0, df: float | None = None) -> FloatArray:
        corners = fit.make_copula(fit.compute_theta(rows, shift), df).cdf(
            u[:, None], v[None], threads=fit.stage.threads
        )
        return np.asarray(np.maximum(np.diff(np.diff(corners, axis=0), axis=1)[0, 0], 0))

    columns = {"probability": (estimate := compute_mass()), "if_independent": (u[1] - u[0]) * (v[1] - v[0])}
    if quantiles:
        gradient = fit.to_sandwich_contrasts(
            rows * ((compute_mass(DIFFERENCE_STEP) - estimate) / DIFFERENCE_STEP)[:, None]
        )
        if fit.estimates_df and not fit.estimate["df_on_boundary"]:
            shifted_df = 1 / (1 / (fit.estimate["df"] or 1) + DIFFERENCE_STEP)
            gradient[:, -1] = (compute_mass(df=shifted_df) - estimate) / DIFFERENCE_STEP
        se = np.where(
            fit.sandwich.find_boundary_contrasts(fit.to_sandwich_contrasts(rows)),
            np.nan,
            fit.sandwich.compute_se(gradient),
        )
        clipped = np.clip(estimate, MIN_PROBABILITY, MAX_PROBABILITY)
        t_quantiles = compute_t_quantiles(
            np.nan_to_num(fit.sandwich.compute_dof(gradient), nan=FALLBACK_DOF), tail_probability
        )
        half_width = t_quantiles * se / (clipped * (1 - clipped))
        max_probability = np.minimum(u[1] - u[0], v[1] - v[0])
        lower, upper = (
            np.minimum(special.expit(special.logit(clipped) + sign * half_width), max_probability) for sign in (-1, 1)
        )
        columns |= {"se": se, "lower": lower, "upper": upper}
    return pd.DataFrame(columns, frame.index)


def _compute_probability_bounds(
    fit: CopulaFit, frame: Frame, below: OutcomeLimits, above: OutcomeLimits, quantiles: bool, population: bool
) -> FloatArray:
    """Return the marginal CDFs at the limits, with the axes (outcome, lower or upper limit, row)."""
    if not all(isinstance(limits, Mapping | None) for limits in (below, above)) or not (below or above):
        raise ModelError(
            f"below and above map outcomes to limits, such as below={dict.fromkeys(fit.stage.responses, 1)}."
        )
    row_count = len(frame.index)
    bounds = np.zeros((2, 2, row_count))
    bounds[:, 1] = 1
    for bound_index, limits in enumerate((above, below)):
        for name, limit in (limits or {}).items():
            outcome_index, values = _find_outcome_index(fit, name), to_float_array(f"The limit for {name}", limit)
            check_index(f"The limit for {name}", limit, frame.index)
            if values.shape not in ((), (row_count,)) or np.isnan(values).any():
                raise DataError(f"The limit for {name} must be one number, or one for each row, and none missing.")
            if not quantiles:
                mean, sd = _predict_margin_moments(fit, outcome_index, frame, population)
                values = special.ndtr((values - mean) / sd)
            elif ((values < 0) | (values > 1)).any():
                raise DataError(
                    f"With quantiles=True the limit for {name} lies from 0 to 1: 0.05 is the fifth centile."
                )
            bounds[outcome_index, bound_index] = values
    bounds[:, 1] = bounds.max(axis=1)
    return bounds


def _predict_margin_moments(
    fit: CopulaFit, outcome_index: int, frame: Frame, population: bool
) -> tuple[FloatArray, FloatArray]:
    """Return the mean and standard deviation of the outcome `outcome_index` at each row of `frame`."""
    mean, sd = fit.stage.margins[outcome_index]._predict_moments(frame, fit.stage.is_innovation and not population)
    if not (sd > 0).all():
        raise RowError(
            f"The model gives {fit.stage.responses[outcome_index]} no variance here.", int(np.argmin(sd > 0))
        )
    return mean, sd


def _find_outcome_index(fit: CopulaFit, outcome: object) -> int:
    if outcome not in fit.stage.responses:
        raise ModelError(f"The outcomes are {fit.stage.responses}, as their formulas write them, not {outcome!r}.")
    return fit.stage.responses.index(str(outcome))
