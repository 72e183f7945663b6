"""The design of the dependence: which pairs share a theta, and how the thetas are related."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from longcop._base.aliases import AnyIndex, FloatArray, IndexArray
from longcop._base.exceptions import DataError, ModelError
from longcop._base.messages import Option
from longcop._base.summary import format_label
from longcop._data.design_matrix import DesignMatrix, build_design_matrix, evaluate_new_rows, find_independent_columns
from longcop._data.expression import FormulaState, Name
from longcop._data.formula import Term, parse_terms
from longcop._data.frame import Column, Frame, Labels
from longcop._data.panel import remap_row_errors
from longcop._native import core

MAX_TABULATED_LEVELS = 50


def parse_dependence(text: str) -> tuple[Term, ...]:
    """Return the terms of the dependence formula `text`, which must have at least one."""
    if not isinstance(text, str):
        raise ModelError(f"dependence is the right side of a formula, such as 'C(visit)' or 'sex', not {text!r}.")
    if not (terms := parse_terms(text, "dependence")):
        raise ModelError(f"dependence needs at least one term, but {text!r} has none.")
    return terms


@dataclass(frozen=True, eq=False)
class DependenceDesign:
    """The design matrix of the dependence, reduced to its distinct rows, which are called levels.

    The design is saturated if it has as many columns as levels, so that each level has an unconstrained theta. The core
    estimates coordinates: the levels' links if the design is saturated, or else coefficients of orthonormal columns.
    """

    text: str
    state: FormulaState
    matrix: DesignMatrix
    """The design matrix, with one row per level."""
    columns: Mapping[str, Column]
    """The predictors' values at one representative pair of each level."""
    offsets: IndexArray
    """The index of each level's first pair, followed by the number of pairs."""
    basis: FloatArray
    """The matrix that maps the coordinates to the coefficients."""

    @classmethod
    def from_columns(
        cls, text: str, columns: Mapping[str, Column], pair_count: int
    ) -> tuple[DependenceDesign, IndexArray | None]:
        """Return the design of the formula `text`, and the permutation that sorts the pairs by level or None."""
        terms, state = parse_dependence(text), FormulaState()
        if terms == ((),):
            ones = np.ones((1, 1))
            return cls(text, state, DesignMatrix(ones, ["Intercept"], [1]), {}, np.array([0, pair_count]), ones), None
        # Duplicate rows can be removed first, unless there is a transform, whose state may depend on their counts.
        if has_no_transforms := all(isinstance(factor.root, Name) for term in terms for factor in term):
            level_codes, representative_rows = find_distinct_rows(
                np.array([_to_numeric_values(column) for column in columns.values()]).T
            )
        else:
            level_codes = representative_rows = np.arange(pair_count)
        with remap_row_errors(representative_rows):
            matrix = build_design_matrix(
                terms,
                _take_rows(columns, representative_rows) if has_no_transforms else columns,
                len(representative_rows),
                state,
            )
        if (column_count := len(matrix.names)) > core.MAX_COORDINATES:
            raise DataError(
                t"{Option('dependence', text)} gives {column_count:,} columns; the limit is {core.MAX_COORDINATES}."
            )
        merged_codes, distinct_rows = find_distinct_rows(matrix.values)
        if len(distinct_rows) <= core.MAX_COORDINATES:
            level_order = np.lexsort(
                [
                    column.labels.codes
                    for column in _evaluate_factors(
                        terms, _take_rows(columns, representative_rows[distinct_rows]), state
                    ).values()
                ][::-1]
            )
            merged_codes, distinct_rows = np.argsort(level_order)[merged_codes], distinct_rows[level_order]
        level_codes, level_matrix = (
            merged_codes[level_codes],
            replace(matrix, values=matrix.values.T.take(distinct_rows, axis=1).T),
        )
        if len(distinct_rows) <= len(level_matrix.names) + 1 and not level_matrix.values.any(axis=1).all():
            raise ModelError(
                t"{Option('dependence', text)} is 0 for a whole group, which would fix its theta. Keep the intercept."
            )
        order, offsets = Labels(level_codes, pd.RangeIndex(len(distinct_rows))).group_rows()
        return cls(
            text,
            state,
            level_matrix,
            _take_rows(columns, representative_rows[distinct_rows]),
            offsets,
            _compute_basis(level_matrix, np.diff(offsets)),
        ), order

    @property
    def terms(self) -> tuple[Term, ...]:
        return parse_dependence(self.text)

    @property
    def level_count(self) -> int:
        return len(self.offsets) - 1

    @property
    def is_constant(self) -> bool:
        return self.level_count == 1

    @property
    def is_saturated(self) -> bool:
        return self.level_count == len(self.basis)

    @property
    def is_tabulated(self) -> bool:
        """Whether result tables have rows for every level."""
        return self.is_saturated or self.level_count <= MAX_TABULATED_LEVELS

    @cached_property
    def rows(self) -> FloatArray:
        """The matrix whose product with the coordinates is the link of each level."""
        return np.eye(self.level_count) if self.is_saturated else (self.basis.T @ self.matrix.values.T).T

    def evaluate_new_rows(self, frame: Frame) -> FloatArray:
        """Return the matrix whose product with the coordinates is the link at each row of `frame`."""
        return np.asarray(evaluate_new_rows(self.terms, frame, self.state) @ self.basis)

    @cached_property
    def index(self) -> AnyIndex:
        """The index that labels each level by the values of the formula's factors."""
        if self.is_constant:
            return pd.RangeIndex(1)
        factors = _evaluate_factors(self.terms, self.columns, self.state)
        return pd.DataFrame({name: column.values for name, column in factors.items()}).set_index(list(factors)).index

    @cached_property
    def suffixes(self) -> list[str]:
        """The suffix of a measure's name at each level, such as `' [visit=2]'`."""
        if self.is_constant:
            return [""]
        rows = self.index.to_frame(index=False).to_dict("records")
        return [f" [{', '.join(f'{name}={format_label(value)}' for name, value in row.items())}]" for row in rows]

    def check_support(self, subjects: IndexArray) -> None:
        """Raise `DataError` if a group of pairs with a separate parameter has too few subjects for the sandwich.

        `subjects` holds the subject index of each pair.
        """
        groupings = (
            [(np.arange(self.level_count), [suffix[2:-1] for suffix in self.suffixes])] if self.is_saturated else []
        )
        factors = {} if self.is_saturated else {factor.text: factor for term in self.terms for factor in term}
        for factor in factors.values():
            values = factor.evaluate(self.columns, self.state)
            values = Labels.from_values(values) if getattr(values, "dtype", None) == np.bool_ else values
            if isinstance(values, Labels):
                groupings.append((values.codes, [f"{factor.text}={format_label(level)}" for level in values.levels]))
        for codes, names in groupings:
            # Counting distinct subjects needs a sort, which is unnecessary if every group has enough pairs.
            pair_counts = np.bincount(codes, np.diff(self.offsets))
            if pair_counts.min() < core.MIN_SUBJECTS * np.bincount(subjects).max():
                core.check_subject_counts(subjects, np.repeat(codes, np.diff(self.offsets)), names[: len(pair_counts)])


def find_distinct_rows(values: FloatArray) -> tuple[IndexArray, IndexArray]:
    """Return the code of each row of `values` among the distinct rows, and the index of one row with each code."""
    # Hashing takes linear time, unlike sorting. Among a million rows, the probability of a collision is 1 in 4e7.
    hashes = np.zeros(len(values), np.uint64)
    for column in values.T:
        hashes = pd.util.hash_array(hashes ^ (column + 0.0).view(np.uint64))
    codes, unique_hashes = pd.factorize(hashes)
    representative_rows = np.empty(len(unique_hashes), np.intp)
    representative_rows[codes] = np.arange(len(codes))
    return codes, representative_rows


def _to_numeric_values(column: Column) -> FloatArray:
    return column.to_numbers() if column.is_numeric else column.labels.codes.astype(np.float64)


def _take_rows(columns: Mapping[str, Column], rows: IndexArray) -> dict[str, Column]:
    return {name: column.take(rows) for name, column in columns.items()}


def _compute_basis(matrix: DesignMatrix, pair_counts: IndexArray) -> FloatArray:
    """Return the matrix that maps coordinates to coefficients, or raise `DataError` if a column is aliased."""
    independent_columns, triangular_factor = find_independent_columns(
        matrix.values * np.sqrt(pair_counts / pair_counts.sum())[:, None]
    )
    if aliased := sorted(set(range(len(matrix.names))) - set(independent_columns)):
        raise DataError(
            f"The dependence's column {matrix.names[aliased[0]]!r} is a combination of the earlier ones, at the "
            "visits that have both outcomes. Remove a term, or give a spline fewer df."
        )
    return np.asarray(
        np.linalg.inv(matrix.values if len(pair_counts) == len(matrix.names) else triangular_factor), np.float64
    )


def _evaluate_factors(terms: Sequence[Term], columns: Mapping[str, Column], state: FormulaState) -> dict[str, Column]:
    """Return the values of each factor by name. A plain column or a basis is represented by its input columns."""
    factor_columns = {}
    for factor in (*term for term in terms):
        values = None if isinstance(factor.root, Name) else factor.evaluate(columns, state)
        values = np.asarray(values.levels[values.codes]) if isinstance(values, Labels) else values
        if isinstance(values, np.ndarray) and values.ndim == 1:
            factor_columns[factor.text] = Column(factor.text, np.asarray(values))
        else:
            factor_columns |= {name: columns[name] for name in factor.columns}
    return factor_columns
