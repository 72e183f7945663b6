"""Best linear unbiased prediction, at new rows and of the random effects."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from longcop._base.aliases import FloatArray
from longcop._base.core_types import CorePoint
from longcop._data.design_matrix import evaluate_new_rows
from longcop._data.frame import Frame, check_finite
from longcop._data.panel import remap_row_errors
from longcop._data.prediction_data import annotate_new_row_errors, find_subject_indices
from longcop._inference.delta_method import DeltaMethod, compute_contrast_variances
from longcop._inference.t_distribution import compute_t_quantiles
from longcop._models.mixed.data import MixedModelData
from longcop._models.mixed.prediction_data import PredictionData

ZERO_VARIANCE_TOLERANCE = 1e-11

type MomentFunction = Callable[[CorePoint], tuple[FloatArray, FloatArray]]
"""Returns the predictions at the given parameters, and the variances of their errors."""


def predict_random_effects(data: MixedModelData, fit: CorePoint, threads: int) -> tuple[FloatArray, FloatArray]:
    """Return the predicted random effects and their standard errors, each of shape (subjects, effects)."""
    subject_count, effect_count = len(data.panel.subjects), len(data.covariance.random.names)
    targets = PredictionData.from_random_effects(data)
    mean, beta_variance, subject_variance, _ = data.design.predict(fit, targets, threads)
    se = np.sqrt(np.maximum(beta_variance + subject_variance, 0))
    return mean.reshape(subject_count, effect_count), se.reshape(subject_count, effect_count)


def build_prediction_table(
    data: MixedModelData,
    delta_method: DeltaMethod,
    new: object,
    population: bool,
    include_noise: bool,
    tail_probability: float,
    threads: int,
) -> pd.DataFrame:
    """Return the predictions at `new`, with intervals for a new measurement if `include_noise`, else for its mean."""
    frame = Frame(new, fitted_columns=data.panel.columns)
    with annotate_new_row_errors(frame):
        compute_moments = _build_moment_function(data, frame, population, include_noise, threads)
        with np.errstate(all="ignore"):
            mean, variance = compute_moments(delta_method.points[0])
            check_finite(variance**2, "The size of the prediction's variance")
        mean = mean + data.compute_new_offset(frame)
        dof = delta_method.compute_dof(lambda point: compute_moments(point)[1], variance)
    half_width = compute_t_quantiles(dof, tail_probability) * np.sqrt(variance)
    columns = {"mean": mean, "se": np.sqrt(variance), "lower": mean - half_width, "upper": mean + half_width}
    return pd.DataFrame(columns, frame.index)


def compute_plug_in_moments(
    data: MixedModelData, fit: CorePoint, frame: Frame, use_history: bool, threads: int
) -> tuple[FloatArray, FloatArray]:
    """Return the mean and standard deviation of a measurement at each row of `frame`, treating `fit` as known.

    If `use_history`, they are conditional on the subject's strictly earlier visits.
    """
    targets = PredictionData.from_frame(data, frame, find_subject_indices(data.panel, frame, population=True))
    with remap_row_errors(targets.order):
        mean, _, subject_variance, noise_variance = data.design.predict(fit, targets, threads)
    mean = targets.restore_order(mean) + data.compute_new_offset(frame)
    variance = targets.restore_order(subject_variance + noise_variance)
    if use_history:
        time_name = str(data.model.time)
        targets = PredictionData.from_frame(data, frame, find_subject_indices(data.panel, frame, population=False))
        times = frame.require_complete([time_name])[time_name].to_numbers()[targets.order]
        with remap_row_errors(targets.order):
            mean_shift, explained_variance = targets.restore_order(
                data.design.condition_on_earlier_rows(fit, targets, times, threads)
            ).T
        mean, variance = mean + mean_shift, variance - explained_variance
    return mean, np.sqrt(np.maximum(variance, 0))


def _build_moment_function(
    data: MixedModelData, frame: Frame, population: bool, include_noise: bool, threads: int
) -> MomentFunction:
    subjects, new_subject_index = find_subject_indices(data.panel, frame, population), len(data.panel.subjects)
    if not include_noise and (subjects == new_subject_index).all():
        x = evaluate_new_rows(data.formula.fixed, frame, data.state)
        return lambda point: (x @ point["beta"], compute_contrast_variances(x, point))
    targets = PredictionData.from_frame(data, frame, subjects)

    def compute_moments(point: CorePoint) -> tuple[FloatArray, FloatArray]:
        with remap_row_errors(targets.order):
            mean, variance, subject_variance, noise_variance = data.design.predict(point, targets, threads)
        # Under a negative exchangeable correlation, subject_variance can be negative. Its sum with the noise cannot.
        if include_noise:
            variance += subject_variance + noise_variance
        else:
            variance += np.maximum(subject_variance, 0) * (targets.subjects < new_subject_index)
        # The value at a visit without noise is known exactly, so any remaining variance is rounding error.
        variance[variance < ZERO_VARIANCE_TOLERANCE * point["scale"]] = 0
        return targets.restore_order(mean), targets.restore_order(variance)

    return compute_moments
