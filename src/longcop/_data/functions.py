"""The allow-list of functions, operators and contrasts that a formula may use."""

import ast
from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any

import numpy as np
from formulaic import transforms
from formulaic.transforms import contrasts
lazy from scipy.interpolate import BSpline

from longcop._base.aliases import FloatArray

type TransformState = dict[str, Any]
"""The values that one transform computed from the fitted data, such as a spline's knots."""


def _compute_logarithm(values: FloatArray, base: FloatArray) -> FloatArray:
    return np.log(values) / np.log(base)


def _round_values(values: FloatArray, digits: FloatArray) -> FloatArray:
    return np.round(values, int(digits))


def _select_values(test: FloatArray, if_true: FloatArray, if_false: FloatArray) -> FloatArray:
    return np.where(np.isnan(test), np.nan, np.where(test, if_true, if_false))


def _check_knots(knots: Sequence[float], lower_bound: float, upper_bound: float) -> None:
    if invalid_knots := [knot for knot in knots if not lower_bound <= knot <= upper_bound]:
        raise ValueError(f"the knot {invalid_knots[0]:g} is outside the bounds, {lower_bound:g} to {upper_bound:g}.")


evaluate_unsorted_b_spline = partial(transforms.TRANSFORMS["bs"], extrapolation="extend")
"""formulaic's basis, which assumes ascending knots. It extrapolates, because prediction may exceed the fitted range."""


@wraps(transforms.TRANSFORMS["bs"])
def _evaluate_b_spline(values: FloatArray, *, _state: TransformState, **options: Any) -> Any:
    if options.get("knots") is not None:
        options["knots"] = sorted(options["knots"])
    lower, upper = options.get("lower_bound"), options.get("upper_bound")
    if not _state and (lower, upper) != (None, None):
        # As in R, the knots are quantiles of the values within the bounds.
        bounded_values = values[
            (values >= (-np.inf if lower is None else lower)) & (values <= (np.inf if upper is None else upper))
        ]
        evaluate_unsorted_b_spline(bounded_values, **options, _state=_state)
    basis = evaluate_unsorted_b_spline(values, **options, _state=_state)
    _check_knots(options.get("knots") or [], _state["lower_bound"], _state["upper_bound"])
    return basis


def _evaluate_natural_spline(
    values: FloatArray,
    df: int | None = None,
    knots: Sequence[float] | None = None,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    *,
    _state: TransformState,
) -> dict[int, FloatArray]:
    """Return the columns of R's `ns`: cubic B-splines, rotated to have zero second derivative at both bounds."""
    if "knots" not in _state:
        lower = float(values.min()) if lower_bound is None else lower_bound
        upper = float(values.max()) if upper_bound is None else upper_bound
        bounded_values = values[(values >= lower) & (values <= upper)]
        if not (lower < upper and len(bounded_values)):
            raise ValueError(f"the bounds, {lower:g} and {upper:g}, must differ and enclose some values.")
        if knots is None:
            knots = np.quantile(
                bounded_values, np.linspace(0, 1, max((df or 1) + 1 - include_intercept, 2))[1:-1]
            ).tolist()
        if not all(lower < knot < upper for knot in knots):
            raise ValueError(f"the knots {knots} must lie strictly between {lower:g} and {upper:g}. Give other knots=.")
        _state["knots"] = [lower] * 4 + sorted(knots) + [upper] * 4
    all_knots, first_column = _state["knots"], int(not include_intercept)
    bounds, identity = (all_knots[0], all_knots[-1]), np.eye(len(all_knots) - 4)[:, first_column:]
    second_derivatives = BSpline(all_knots, identity, 3)(bounds, 2)
    spline = BSpline(all_knots, identity @ np.linalg.qr(second_derivatives.T, mode="complete")[0][:, 2:], 3)
    clipped = np.clip(values, *bounds)
    basis = spline(clipped) + (values - clipped)[:, None] * spline(clipped, 1)
    return dict(enumerate(basis.T, start=1))


def _make_summary_transform(summarize: Callable[[FloatArray], Any]) -> Callable[..., FloatArray]:
    def evaluate_summary(values: FloatArray, *, _state: TransformState) -> FloatArray:
        if "value" not in _state:
            _state["value"] = float(summarize(values))
        return np.full(len(values), _state["value"])

    return evaluate_summary


_NUMPY_FUNCTIONS = (
    "abs ceil cos exp expm1 floor log log10 log1p log2 maximum minimum power sign sin sqrt square tan tanh trunc"
)
_UFUNCS: dict[str, np.ufunc] = {name: getattr(np, name) for name in _NUMPY_FUNCTIONS.split()} | {
    "ceiling": np.ceil,
    "pmax": np.maximum,
    "pmin": np.minimum,
    "round": np.rint,
    "!": np.logical_not,
}
ELEMENTWISE_FUNCTIONS: dict[tuple[str, int], Callable[..., Any]] = {
    **{(name, function.nin): function for name, function in _UFUNCS.items()},
    ("log", 2): _compute_logarithm,
    ("round", 2): _round_values,
    ("ifelse", 3): _select_values,
    ("as.logical", 1): partial(np.not_equal, 0),
}
"""The functions, keyed by name and argument count."""
ELEMENTWISE_KEYWORDS = {"log": ("x", "base"), "round": ("x", "digits"), "ifelse": ("test", "yes", "no")}

STATEFUL_TRANSFORMS: dict[str, Callable[..., Any]] = {
    **{name: transforms.TRANSFORMS[name] for name in ("cc", "center", "cr", "poly", "scale", "standardize")},
    "bs": _evaluate_b_spline,
    "ns": _evaluate_natural_spline,
    **{name: _make_summary_transform(getattr(np, name)) for name in ("max", "mean", "median", "min")},
    "sd": _make_summary_transform(partial(np.std, ddof=1)),
}
CONTRASTS: dict[str, Callable[..., Any]] = {
    "contr.diff": contrasts.DiffContrasts,
    "contr.helmert": contrasts.HelmertContrasts,
    "contr.poly": contrasts.PolyContrasts,
    "contr.SAS": contrasts.SASContrasts,
    "contr.sum": contrasts.SumContrasts,
    "contr.treatment": contrasts.TreatmentContrasts,
    "Sum": contrasts.SumContrasts,
    "Treatment": transforms.TRANSFORMS["Treatment"],
}
OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
