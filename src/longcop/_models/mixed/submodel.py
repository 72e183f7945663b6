"""Checks whether one mixed model is a special case of another on the same rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from longcop._base.aliases import FloatArray
from longcop._modeling.outcome_data import to_frame_order
from longcop._models.mixed.data import MixedModelData
from longcop._models.mixed.spec import MixedModelSpec
from longcop._native import core
from longcop.serial import IOU, Brownian, Convolution

SPAN_TOLERANCE = 1e-8


def spans_columns(spanning_matrix: FloatArray, candidates: FloatArray) -> bool:
    """Return whether every column of `candidates` is a linear combination of the columns of `spanning_matrix`."""
    basis = np.linalg.qr(spanning_matrix)[0]
    residuals = candidates - basis @ (basis.T @ candidates)
    return bool((np.linalg.norm(residuals, axis=0) <= SPAN_TOLERANCE * np.linalg.norm(candidates, axis=0)).all())


def _split_random_blocks(data: MixedModelData) -> list[FloatArray]:
    z = to_frame_order(data, data.covariance.random.values)
    return np.split(z, np.cumsum(data.covariance.blocks), axis=1)[:-1]


def _has_same_times(first: MixedModelData, second: MixedModelData) -> bool:
    return np.array_equal(to_frame_order(first, first.panel.time), to_frame_order(second, second.panel.time))


def _is_function_of(values: FloatArray, keys: FloatArray) -> bool:
    pairs = pd.DataFrame(values).assign(key=keys).drop_duplicates()
    return bool(pairs["key"].is_unique)


def _is_structure_nested(small: MixedModelSpec, large: MixedModelSpec) -> bool:
    """Return whether the error structure of `small` is a special case of that of `large`."""
    if small.serial.name == "independent":
        # At a process variance of 0 the shape parameter is unidentified, so no chi-square distribution applies.
        has_free_shape = large.serial.shape and getattr(large.serial, large.serial.shape, None) is None
        if large.serial.has_nugget:
            return large.nugget and not has_free_shape
        return not large.nugget
    if isinstance(large.serial, IOU) and large.serial.alpha is None and isinstance(small.serial, IOU | Brownian):
        return small.serial.origin == large.serial.origin
    if isinstance(large.serial, Convolution) and large.serial.width is None and isinstance(small.serial, Convolution):
        return replace(small.serial, width=None) == large.serial
    if large.serial.name == "toeplitz":
        return small.serial.is_stationary
    return (
        small.serial == large.serial
        or large.serial.name == "unstructured"
        or _get_structure_names(small, large) == ("exponential", "ar1")
    )


def _get_structure_names(small: MixedModelSpec, large: MixedModelSpec) -> tuple[str, str]:
    return small.serial.name, large.serial.name


def is_nested(small: MixedModelData, large: MixedModelData) -> bool:
    """Return whether `small` is a special case of `large`, or False if that cannot be established."""
    small_model, large_model = small.model, large.model
    # An offset is a coefficient fixed at 1, so the larger model must span the difference between the offsets.
    offset_difference = to_frame_order(small, small.offset) - to_frame_order(large, large.offset)
    small_columns = np.column_stack([to_frame_order(small, small.fixed.values), offset_difference])
    if small_model.subject != large_model.subject or not spans_columns(
        to_frame_order(large, large.fixed.values), small_columns
    ):
        return False
    if core.uses_time(small_model.serial.name) and not (
        core.uses_time(large_model.serial.name) and _has_same_times(small, large)
    ):
        return False
    if not _is_structure_nested(small_model, large_model):
        return False
    if small_model.nugget and not (large_model.nugget or large_model.serial.name in ("toeplitz", "unstructured")):
        return False

    def is_absorbed_by_time(values: FloatArray) -> bool:
        is_unstructured = large_model.serial.name == "unstructured"
        return is_unstructured and _is_function_of(values, to_frame_order(large, large.panel.time))

    if small_model.variance_by not in (None, large_model.variance_by) and not is_absorbed_by_time(
        to_frame_order(small, small.covariance.groups.astype(np.float64))
    ):
        return False

    def is_block_nested(block: FloatArray) -> bool:
        if any(spans_columns(large_block, block) for large_block in _split_random_blocks(large)):
            return True
        # An error structure can represent random effects only if variance_by does not rescale it.
        absorbs_intercept = large_model.serial.name in ("cs", "toeplitz")
        if small_model.variance_by is not None:
            return False
        return is_absorbed_by_time(block) or (absorbs_intercept and np.ptp(block, axis=0).max() == 0)

    return all(map(is_block_nested, _split_random_blocks(small)))


def needs_boundary_mixture(small: MixedModelData, large: MixedModelData, df: int) -> bool:
    """Return whether `large` adds exactly one variance, with its covariances, that `small` fixes at 0."""
    small_model, large_model = small.model, large.model
    if small_model.variance_by != large_model.variance_by or len(small.fixed.names) != len(large.fixed.names):
        return False
    added_effect_count = len(large.covariance.random.names) - len(small.covariance.random.names)
    structure_names = _get_structure_names(small_model, large_model)
    if small_model.serial == large_model.serial or structure_names == ("exponential", "ar1"):
        added_variance_count = added_effect_count + (large_model.nugget - small_model.nugget)
        return added_variance_count == 1 and df <= max(large.covariance.blocks, default=1)
    has_zero_process_variance = small_model.serial.name == "independent" and large_model.serial.has_nugget
    is_limit_case = structure_names in (("brownian", "iou"), ("independent", "exponential"))
    return (has_zero_process_variance or is_limit_case) and (added_effect_count, df) == (0, 1)
