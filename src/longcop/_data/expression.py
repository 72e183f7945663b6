"""Compiled formula expressions, such as `log(dose + 1)`, and the interpreter that evaluates them on columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from longcop._base.aliases import FloatArray
from longcop._base.exceptions import DataError, RowError
from longcop._data.frame import Column, Labels
from longcop._data.functions import TransformState

FormulaState = dict[str, TransformState]
"""The state of each transform and factor in a formula, keyed by its text."""


@dataclass(frozen=True)
class Name:
    """A reference to a column."""

    name: str


@dataclass(frozen=True)
class Call:
    """A function or operator, applied to argument nodes and to constant options."""

    function: Callable[..., Any]
    arguments: tuple[Node, ...]
    options: Mapping[str, Any] | None = None
    """None unless the function is a stateful transform."""
    state_key: str = ""


@dataclass(frozen=True)
class LabelTest:
    """Whether a column's label is one of `labels`."""

    name: str
    labels: tuple[str, ...]


@dataclass(frozen=True)
class NumericConversion:
    """R's `as.numeric` of a column: the level numbers of a factor, or the numbers parsed from text."""

    name: str
    source_type: str | None
    """`"factor"` or `"character"` if the formula converts the column to that first."""


type Node = Name | Call | LabelTest | NumericConversion | float


@dataclass(frozen=True)
class FactorOptions:
    """The options of `C`, `factor`, `ordered` and `relevel`."""

    contrasts: Any = None
    levels: Sequence[Any] | None = None
    labels: Sequence[Any] | None = None
    reference: str | int | None = None
    """The level to move to the front: its label or, as in R, its position from 1."""


@dataclass(frozen=True)
class Expression:
    """One factor of a term, a response or an offset."""

    text: str
    root: Node
    categorical: FactorOptions | None = None
    """None unless the formula declares this expression a factor."""
    uses_pi: bool = False
    conditional_columns: tuple[str, ...] = ()
    """The columns whose missing values need not make the result missing: in `ifelse`'s branches and before `%in%`."""
    is_boolean_numeric: bool = False
    """Whether True and False are always coded as 1 and 0, as in formulas of saved format 1."""

    @property
    def columns(self) -> list[str]:
        return list_columns(self.root)

    def evaluate(self, columns: Mapping[str, Column], state: FormulaState) -> Any:
        """Return floats, booleans, `Labels`, or a basis as a mapping or matrix of columns."""
        if isinstance(self.root, Name):
            column = columns[self.root.name]
            if self.categorical is not None or "levels" in state.get(self.text, {}):
                return column.labels
            return column.to_numbers() if self.text in state else column.to_numbers_or_labels()
        try:
            with np.errstate(all="ignore"):  # The caller names the row where a result is not finite.
                values = evaluate_node(self.root, columns, state)
                return values if self.categorical is None else Labels.from_values(_to_vector(values))
        except DataError:
            raise
        except (ArithmeticError, IndexError, TypeError, ValueError) as error:
            raise DataError(f"{self.text} cannot be computed: {error}") from None


def list_columns(node: Node) -> list[str]:
    if isinstance(node, Call):
        return [name for argument in node.arguments for name in list_columns(argument)]
    return [] if isinstance(node, float) else [node.name]


def evaluate_node(node: Node, columns: Mapping[str, Column], state: FormulaState) -> Any:
    match node:
        case Name(name):
            return columns[name].to_numbers()
        case LabelTest(name, labels):
            return _test_labels(columns[name], labels, state)
        case NumericConversion(name, source_type):
            return _convert_to_numbers(columns[name], source_type, state)
        case Call(function, arguments, options):
            values = [_to_vector(evaluate_node(argument, columns, state), np.float64) for argument in arguments]
            if options is None:
                return function(*values)
            return function(*values, **options, _state=state.setdefault(node.state_key, {}))
    return node


def _to_vector(values: Any, dtype: Any = None) -> Any:
    if isinstance(values, Mapping) or np.ndim(values) > 1:
        raise ValueError("a basis of several columns cannot be used inside another expression.")
    return np.asarray(values, dtype)


def _encode_fitted_levels(column: Column, state: FormulaState) -> Labels:
    """Encode `column` with the fitted levels in `state`, so that an unseen label raises an error."""
    levels = state.setdefault(f"levels of {column.name}", {"levels": column.labels.levels.tolist()})["levels"]
    return column.labels.recode(pd.Index(levels), column.name)


def _test_labels(column: Column, expected_labels: Sequence[str], state: FormulaState) -> Any:
    labels = _encode_fitted_levels(column, state)
    levels = labels.levels.tolist()
    if absent_labels := [label for label in expected_labels if label not in levels]:
        raise DataError(f"{column.name!r} is never {absent_labels[0]!r}. Its levels are {levels[:20]}.")
    return labels.levels.isin(expected_labels)[labels.codes]


def _convert_to_numbers(column: Column, source_type: str | None, state: FormulaState) -> FloatArray:
    is_fitted = (key := f"{column.name}:as.numeric({source_type})") in state
    is_categorical = isinstance(column.values, pd.Categorical)
    # New data use the conversion that the fit chose, regardless of their dtype.
    conversion = state.setdefault(key, {"is_factor": source_type == "factor" or (is_categorical and not source_type)})
    if conversion["is_factor"]:
        labels = _encode_fitted_levels(column, state)
        if is_categorical and not (is_fitted or source_type or np.array_equal(labels.codes, column.values.codes)):
            raise DataError(
                f"as.numeric({column.name}) numbers the levels, but some levels have no complete row. "
                "Remove the unused categories, or compute the numbers as a column."
            )
        return labels.codes + 1.0
    if column.is_numeric:
        return column.to_numbers()
    parsed = pd.to_numeric(np.asarray(column.labels.levels, dtype=object), errors="coerce")
    numbers = np.asarray(parsed, np.float64)[column.labels.codes]
    if np.isnan(numbers).any():
        row = int(np.isnan(numbers).argmax())
        raise RowError(
            f"as.numeric cannot convert {column.values[row]!r} in column {column.name!r}. "
            f"For the level numbers, write as.numeric(factor({column.name})).",
            row,
        )
    return numbers
