"""Contrast matrices from a user's equations."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from longcop._base.aliases import AnyIndex, FloatArray
from longcop._base.exceptions import ModelError
from longcop._base.validation import to_float_array
from longcop._data.compiler import parse_expression
from longcop._data.frame import Column

_LINEARITY_TOLERANCE = 1e-6
_RANK_TOLERANCE = 1e-9


class Hypothesis(NamedTuple):
    """The constraints `contrasts @ beta + constants = null_values`. The left sides are what a test estimates."""

    contrasts: FloatArray
    constants: FloatArray
    null_values: FloatArray
    labels: AnyIndex

    @classmethod
    def from_matrix(cls, contrasts: FloatArray, labels: Any) -> Hypothesis:
        return cls(contrasts, np.zeros(len(contrasts)), np.zeros(len(contrasts)), pd.Index(labels))


def parse_hypothesis(hypothesis: Any, names: Sequence[str]) -> Hypothesis:
    """Convert equations, a matrix, or a Series or DataFrame labelled by the coefficients `names`."""
    labels = None
    if isinstance(hypothesis, pd.Series | pd.DataFrame):
        table = hypothesis.to_frame().T if isinstance(hypothesis, pd.Series) else hypothesis
        if not table.columns.is_unique or not set(table.columns) <= set(names):
            raise ModelError(
                f"The hypothesis is labelled {table.columns.tolist()}, but the coefficients are {list(names)}."
            )
        is_unlabelled = table.index.equals(pd.RangeIndex(len(table)))
        labels, hypothesis = None if is_unlabelled else table.index, table.reindex(columns=list(names), fill_value=0)
    parts = [hypothesis] if isinstance(hypothesis, str) else hypothesis
    if isinstance(parts, list | tuple) and parts and all(isinstance(part, str) for part in parts):
        parsed = _parse_equations(",".join(parts), names)
    else:
        contrasts = np.atleast_2d(to_float_array("The hypothesis", hypothesis, ModelError))
        parsed = Hypothesis.from_matrix(
            contrasts, [f"row {i}" for i in range(len(contrasts))] if labels is None else labels
        )
    if (shape := parsed.contrasts.shape) != (len(parsed.labels), len(names)) or not shape[0]:
        raise ModelError(f"A hypothesis matrix needs a column for each of {list(names)}, not shape {shape}.")
    if not (all(np.isfinite(values).all() for values in parsed[:3]) and parsed.contrasts.any(axis=1).all()):
        raise ModelError("Each constraint must be finite and involve a coefficient.")
    return parsed


def _parse_equations(text: str, names: Sequence[str]) -> Hypothesis:
    # Names can contain brackets, commas and operators, so placeholders replace them before parsing, longest first.
    placeholders = {name: f"_b{i}_" for i, name in enumerate(names)}
    name_pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "$^"
    substituted = re.sub(rf"`?(?<![\w.])({name_pattern})(?![\w.\[:])`?", lambda match: placeholders[match[1]], text)
    equations = substituted.split(",")
    labels = [re.sub(r"_b(\d+)_", lambda match: names[int(match[1])], equation).strip() for equation in equations]

    # Evaluation at 0 gives the constant, and at the unit vectors the coefficients. Two more points check linearity.
    probe = np.sin(np.arange(1, len(names) + 1)) * 3
    points = np.column_stack([np.zeros(len(names)), np.eye(len(names)), probe, -probe])
    columns = {name: Column(name, row) for name, row in zip(placeholders.values(), points, strict=True)}

    def evaluate_sides(equation: str) -> list[FloatArray]:
        left, right = [*re.split("==?", equation, maxsplit=1), "0"][:2]
        sides = (left, right) if "_b" in left else (right, left)
        return [parse_expression(f"0 * _b0_ + ({side})").evaluate(columns, {}) for side in sides]

    if unknown := re.search(r"(?<![\w.])(?!_b\d+_)[^\W\d]\w*+(?!\s*\()", substituted):
        explanation = f" {unknown[0]!r} is not part of a coefficient's exact name."
    else:
        explanation = ""
    with suppress(KeyError, TypeError, ValueError):
        left_values, right_values = np.array(list(map(evaluate_sides, equations)), float).transpose(1, 0, 2)
        differences = (left_values - left_values[:, :1]) - (right_values - right_values[:, :1])
        if np.allclose(differences[:, -2:], differences[:, 1:-2] @ points[:, -2:], rtol=_LINEARITY_TOLERANCE, atol=0):
            return Hypothesis(differences[:, 1:-2], left_values[:, 0], right_values[:, 0], pd.Index(labels))
    raise ModelError(f"{text!r} is not a list of linear equations in the coefficients {list(names)}.{explanation}")


def drop_redundant_constraints(
    contrasts: FloatArray, null_values: FloatArray, covariance: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return `contrasts` and `null_values` without the rows that are linear combinations of earlier rows.

    Each column is scaled by its standard error from `covariance`, so the result does not depend on the units.
    """
    scale = np.sqrt(covariance.diagonal())
    unit_rows = contrasts * scale / np.linalg.norm(contrasts * scale, axis=1, keepdims=True)
    if np.linalg.matrix_rank(unit_rows, _RANK_TOLERANCE) == len(contrasts):
        return contrasts, null_values
    independent_indices: list[int] = []
    for i, row in enumerate(contrasts * scale):
        basis, tolerance = contrasts[independent_indices] * scale, _RANK_TOLERANCE * np.linalg.norm(row)
        weights = np.linalg.lstsq(basis.T, row, rcond=None)[0]
        if np.linalg.norm(row - weights @ basis) > tolerance:
            independent_indices.append(i)
        elif not np.isclose(weights @ null_values[independent_indices], null_values[i], atol=tolerance):
            raise ModelError("The constraints contradict each other.")
    return contrasts[independent_indices], null_values[independent_indices]
