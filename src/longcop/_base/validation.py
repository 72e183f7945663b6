"""Checks and defaults for the arguments that many functions share."""

import math
from collections.abc import Iterable, Sequence
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from longcop._base.aliases import FloatArray
from longcop._base.exceptions import DataError, ModelError

DEFAULT_CONFIDENCE_LEVEL = 0.95


def validate_integer(name: str, value: object, minimum: int, maximum: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not minimum <= int(value) <= maximum:
        raise ModelError(f"{name} must be a whole number from {minimum:,} to {maximum:,}, not {value!r}.")
    return int(value)


def validate_real(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise ModelError(f"{name} must be a single number, not {value!r}.")
    return float(value)


def validate_positive(name: str, value: object) -> float:
    if not 0 < (number := validate_real(name, value)) < math.inf:
        raise ModelError(f"{name} must be positive and finite, not {value!r}.")
    return number


def to_float_array(name: str, values: ArrayLike, error_type: type[ValueError] = DataError) -> FloatArray:
    try:
        if not np.iscomplexobj(values):
            return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as cause:
        raise error_type(f"{name} must hold real numbers: {cause}.") from None
    raise error_type(f"{name} must hold real numbers, not complex ones.")


def validate_bool(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ModelError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def validate_column_name(name: str, column: object) -> str:
    if not (isinstance(column, str) and column):
        raise ModelError(f"{name} must be the name of a column, not {type(column).__name__} {column!r:.40}.")
    return column


def validate_knots(knots: int | Sequence[float], min_count: int, max_count: int) -> int | tuple[float, ...]:
    """Return `knots` as a count or as sorted positions. There must be `min_count` to `max_count` knots."""
    if np.ndim(np.asarray(knots, dtype=object)) == 0:
        return validate_integer("The number of knots", knots, min_count, max_count)
    positions = to_float_array("knots", knots, ModelError)
    if positions.ndim != 1 or not min_count <= len(positions) <= max_count or not np.isfinite(positions).all():
        raise ModelError(f"knots must be a count, or a list of {min_count} to {max_count:,} finite positions.")
    if len(np.unique(positions)) < len(positions):
        raise ModelError("Two knots have the same position.")
    return tuple(np.sort(positions).tolist())


def compute_tail_probability(confidence_level: float) -> float:
    """Validate `confidence_level`, and return the probability in each tail of an equal-tailed interval."""
    if not 0 < validate_real("level", confidence_level) < 1:
        raise ModelError(f"level must lie between 0 and 1, such as 0.95, not {confidence_level!r}.")
    if confidence_level < 0.5:
        raise ModelError(
            f"level is an interval's coverage and must be at least 0.5, not {confidence_level!r}. For the "
            f"significance level alpha={confidence_level:g}, pass level={1 - confidence_level:g}."
        )
    return (1 - confidence_level) / 2


def resolve_confidence_level(confidence_level: float | None, alpha: float | None) -> float:
    """Return `confidence_level` or `1 - alpha`, whichever is specified, or else the default of 0.95."""
    if alpha is None:
        return DEFAULT_CONFIDENCE_LEVEL if confidence_level is None else confidence_level
    if confidence_level is not None:
        raise ModelError(f"Pass level={confidence_level!r} or alpha={alpha!r}, not both.")
    if not 0 < validate_real("alpha", alpha) <= 0.5:
        raise ModelError(f"alpha must be above 0 and at most 0.5, not {alpha!r}. For a coverage of 0.95, pass level=.")
    return 1 - alpha


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    """Raise a ModelError that names the parameter `name`, unless `value` is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ModelError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
