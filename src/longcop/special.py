"""Special functions."""

from numpy.typing import ArrayLike

from longcop._base.aliases import FloatArray
from longcop._base.validation import to_float_array, validate_integer
from longcop._native import core

__all__ = ["debye"]

_MAX_DEBYE_ORDER = 20


def debye(order: int, x: ArrayLike) -> float | FloatArray:
    """Evaluate the Debye function.

    This is `order / x**order` times the integral of `t**order / (exp(t) - 1)` from 0 to `x`.

    Parameters
    ----------
    order : int
        The order, from 1 to 20.
    x : array_like
        Real arguments, of either sign.

    Returns
    -------
    float or numpy.ndarray
        The function's values, with the shape of `x`.

    Examples
    --------
    >>> from longcop.special import debye
    >>> debye(1, [0, 1]).round(4).tolist()
    [1.0, 0.7775]
    """
    values = to_float_array("x", x)
    return core.debye(validate_integer("order", order, 1, _MAX_DEBYE_ORDER), values.ravel()).reshape(values.shape)[()]
