"""The left side of a formula: computing it from the data, and writing simulated values back."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from longcop._base.aliases import FloatArray
from longcop._base.exceptions import ModelError
from longcop._data.expression import Call, Expression, Name, Node
from longcop._data.formula import Formula, list_term_columns
from longcop._data.frame import Column, Frame, check_finite
from longcop._data.panel import Panel
from longcop._data.r_compatibility import check_r_compatibility
from longcop._data.subjects import check_missing_values, warn_about_reused_ids

# Only functions whose range is the whole real line are inverted, since a simulated response can be any number.
_UNARY_INVERSES: dict[Callable[..., Any], Callable[[FloatArray], FloatArray]] = {
    np.log: np.exp,
    np.log1p: np.expm1,
    np.log2: np.exp2,
    np.log10: lambda y: 10**y,
    np.negative: np.negative,
}
_BINARY_INVERSES: dict[Callable[..., Any], np.ufunc] = {
    np.add: np.subtract,
    np.subtract: np.add,
    np.multiply: np.divide,
    np.divide: np.multiply,
}


def read_outcome(
    frame: Frame, formula: Formula, covariates: Sequence[str], subject: str, time: str | None, has_response: bool
) -> tuple[Panel, FloatArray]:
    """Return one outcome's complete rows, sorted and checked, and its response, empty unless `has_response`."""
    response = resolve_response(frame, formula.response)
    response_columns = response.columns if has_response else []
    panel = Panel.from_frame(frame, [*covariates, *response_columns], subject, time)
    check_r_compatibility(frame, panel, [*[formula.response] * has_response, *formula.expressions])
    check_missing_values(frame, panel, covariates, response_columns)
    random_term_columns = list_term_columns(term for part in formula.random for term in part.terms)
    warn_about_reused_ids(frame, panel, response.columns, random_term_columns)
    if not has_response:
        return panel, np.empty(0)
    with panel.annotate_row_errors():
        return panel, evaluate_response(response, panel.columns)


def evaluate_response(response: Expression, columns: Mapping[str, Column]) -> FloatArray:
    if isinstance(response.root, Name):
        return columns[response.root.name].to_numbers()
    values = response.evaluate(columns, {})
    if np.ndim(values) != 1:
        raise ModelError(f"The response must be one column, unlike {response.text}.")
    numbers = np.asarray(values, dtype=np.float64)
    check_finite(numbers, f"The response {response.text}")
    return numbers


def invert_response(response: Expression, y: FloatArray) -> tuple[str, FloatArray]:
    """Return the name and the values of the column for which `response` evaluates to `y`.

    If the expression is not invertible, return `response.text` as the name, and `y` unchanged.
    """
    return _invert_node(response.root, y) or (response.text, y)


def resolve_response(frame: Frame, response: Expression) -> Expression:
    """Return a reference to the column of `frame` named `response.text` if there is one, and otherwise `response`.

    This allows data from `invert_response` to be refitted.
    """
    return Expression(response.text, Name(response.text)) if response.text in frame else response


def _invert_node(node: Node, y: FloatArray) -> tuple[str, FloatArray] | None:
    match node:
        case Name(name):
            return name, y
        case Call(function, (operand,)) if function in _UNARY_INVERSES:
            return _invert_node(operand, _UNARY_INVERSES[function](y))
        case Call(function, (operand, float(constant))) if function in _BINARY_INVERSES:
            return _invert_node(operand, _BINARY_INVERSES[function](y, constant))
        case Call(np.add | np.multiply as function, (float(constant), operand)):
            return _invert_node(operand, _BINARY_INVERSES[function](y, constant))
        case Call(np.subtract, (float(constant), operand)):
            return _invert_node(operand, constant - y)
    return None
