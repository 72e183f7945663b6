"""Design matrices with formulaic's coding and column names.

formulaic decides, once per formula, which factors lose a level. The columns are then filled by NumPy: that
is many times faster per fit, and nothing in a formula reaches `eval`.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, product
from typing import Any

import numpy as np
import pandas as pd
from formulaic import SimpleFormula
from formulaic.parser.types import Factor
from formulaic.parser.types import Term as FormulaicTerm
from formulaic.transforms.contrasts import SumContrasts, TreatmentContrasts
from formulaic.utils.cast import as_columns

from longcop._base.aliases import FloatArray, IndexArray
from longcop._base.exceptions import DataError, ModelError
from longcop._data.expression import Expression, FactorOptions, FormulaState, Name
from longcop._data.formula import RightSide, Term, list_term_columns
from longcop._data.frame import Column, Frame, Labels, check_finite
from longcop._native import core

MAX_COLUMNS, MAX_CELLS = core.MAX_COLUMNS, core.MAX_CELLS
_RANK_TOLERANCE = 1e-9
"""A column is linearly dependent if its residual norm is at most this fraction of its norm."""


@dataclass(frozen=True, eq=False)
class DesignMatrix:
    """A design matrix with its column names."""

    values: FloatArray
    """The matrix, in column-major order."""
    names: list[str]
    widths: list[int]
    """The number of columns of each term."""

    @classmethod
    def stack_columns(cls, parts: Sequence[DesignMatrix], row_count: int) -> DesignMatrix:
        if len(parts) == 1:
            return parts[0]
        values = np.vstack([np.empty((0, row_count)), *(part.values.T for part in parts)]).T
        return cls(values, [*part.names for part in parts], [*part.widths for part in parts])


@dataclass(frozen=True)
class _EncodedFactor:
    """The columns of one factor. If `codes` is given, each column has a value per level, and `codes` indexes it."""

    names: list[str]
    columns: Sequence[FloatArray]
    codes: IndexArray | None = None

    def get_column(self, index: int) -> FloatArray:
        return self.columns[index] if self.codes is None else self.columns[index].take(self.codes)


class _Factor:
    """An evaluated expression, which can be encoded with all of its levels or in reduced rank, without one level."""

    def __init__(self, expression: Expression, columns: Mapping[str, Column], state: FormulaState) -> None:
        self.expression = expression
        self.is_boolean_valued = False
        self.values = expression.evaluate(columns, state)
        factor_state = state.setdefault(expression.text, {})
        if isinstance(self.values, Labels):
            self.values = self._apply_fitted_levels(self.values, factor_state)
            self.spans_intercept = True
            return
        metadata = getattr(self.values, "__formulaic_metadata__", None)
        is_boolean = getattr(self.values, "dtype", None) == np.bool_ or (
            isinstance(expression.root, Name) and columns[expression.root.name].is_logical
        )
        self.is_boolean_valued = bool(factor_state.setdefault("is_boolean", is_boolean))
        self.spans_intercept = bool(metadata and metadata.spans_intercept)
        basis = as_columns(self.values) if metadata or np.ndim(self.values) > 1 else self.values
        named_columns = (
            {f"{expression.text}[{key}]": basis[key] for key in basis}
            if isinstance(basis, dict)
            else {expression.text: basis}
        )
        self.values = {name: np.asarray(column, dtype=np.float64) for name, column in named_columns.items()}
        if not isinstance(expression.root, Name):
            for column in self.values.values():
                check_finite(column, expression.text)

    def _apply_fitted_levels(self, labels: Labels, state: dict[str, Any]) -> Labels:
        """Recode `labels` to the levels in `state`. The first call, in the fit, stores the levels there."""
        text, options = self.expression.text, self.expression.categorical or FactorOptions()
        if len(labels.levels) > MAX_COLUMNS:
            raise DataError(f"{text} has {len(labels.levels):,} levels; the limit is {MAX_COLUMNS:,}. Is it an id?")
        if "levels" not in state:
            state["levels"] = _order_levels(text, labels.levels.tolist(), options)
            if options.levels is None and options.reference is None and options.labels is None:
                return labels
            if options.labels:
                state["names"] = _rename_levels(text, labels, options, state)
        encoded = labels.recode(pd.Index(state["levels"]), text)
        return Labels(encoded.codes, pd.Index(state["names"])) if options.labels else encoded

    def encode(self, is_reduced: bool, sum_to_zero: bool) -> _EncodedFactor:
        """Return the factor's columns, with one fewer if `is_reduced`, and with sum contrasts if `sum_to_zero`."""
        text = self.expression.text
        if self.is_boolean_valued and self.spans_intercept:
            if is_reduced:
                return _EncodedFactor([text], [self.values[text] - 0.5 * sum_to_zero])
            return _EncodedFactor([f"{text}[False]", f"{text}[True]"], [1 - self.values[text], self.values[text]])
        if not isinstance(self.values, Labels):
            return _EncodedFactor(list(self.values)[is_reduced:], list(self.values.values())[is_reduced:])
        levels = self.values.levels.tolist()
        if is_reduced and len(levels) < 2:
            raise DataError(
                f"{text} is {levels[0]!r} in every complete row, so it is aliased. Remove it from the formula."
            )
        contrasts = SumContrasts() if sum_to_zero else (self.expression.categorical or FactorOptions()).contrasts
        if contrasts is None:
            fields, matrix, name_format = (
                levels[is_reduced:],
                np.eye(len(levels))[is_reduced:],
                _TREATMENT_CONTRASTS.get_factor_format(levels, is_reduced),
            )
        else:
            try:
                coding = contrasts.get_coding_matrix(levels, reduced_rank=is_reduced)
            except (TypeError, ValueError) as error:
                raise DataError(f"{text} cannot be coded: {error}") from None
            fields, matrix, name_format = (
                list(coding),
                coding.to_numpy(float).T,
                contrasts.get_factor_format(levels, is_reduced),
            )
        return _EncodedFactor(
            [name_format.format(name=text, field=field) for field in fields], list(matrix), self.values.codes
        )


_TREATMENT_CONTRASTS = TreatmentContrasts()


def _match_levels(observed: list[Any], specified: Sequence[Any]) -> list[Any]:
    """Return the `observed` level that matches each `specified` level. As in R, "2" matches the number 2."""
    levels_by_text = {f"{level:.15g}" if isinstance(level, float) else str(level): level for level in observed}
    return [level if level in observed else levels_by_text.get(str(level), level) for level in specified]


def _order_levels(text: str, observed: list[Any], options: FactorOptions) -> list[Any]:
    """Return the levels in the order that `options` specifies, with the reference level first."""
    levels = observed if options.levels is None else _match_levels(observed, options.levels)
    if (reference := options.reference) is None:
        return levels
    names = list(options.labels or levels)[: len(levels)]
    if isinstance(reference, str) and (name := _match_levels(names, [reference])[0]) in names:
        reference = names.index(name) + 1
    if isinstance(reference, str) or not 1 <= reference <= len(levels):
        raise DataError(
            f"{text} has no level {reference!r} to use as the reference. Give one of {names[:20]} in quotes, or its "
            "position from 1."
        )
    return [levels[reference - 1], *levels[: reference - 1], *levels[reference:]]


def _rename_levels(text: str, labels: Labels, options: FactorOptions, state: dict[str, Any]) -> list[Any]:
    levels = _order_levels(text, labels.levels.tolist(), FactorOptions(levels=options.levels))
    if len(options.labels or ()) != len(levels):
        raise DataError(f"{text} needs one label for each of its levels, {levels[:20]}.")
    names = dict(zip(levels, options.labels or (), strict=True))
    return [names[level] for level in state["levels"]]


@lru_cache(maxsize=128)
def _compute_full_rank_coding(
    terms: tuple[tuple[int, ...], ...], spans_intercept: tuple[bool, ...]
) -> list[list[list[tuple[int, bool]]]]:
    """Return the products of factors that each term adds, each as a list of `(factor_index, is_reduced)`.

    The result depends only on the formula's structure, so formulaic computes it from two rows of placeholder data.
    """
    placeholder_frame = pd.DataFrame(
        {f"f{i}": pd.Categorical(["a", "b"]) if spans else [0.0, 1.0] for i, spans in enumerate(spans_intercept)},
        [0, 1],
    )
    intercept_factors = [Factor("1", eval_method="literal")]
    formulaic_terms = [
        FormulaicTerm([Factor(f"f{i}", eval_method="lookup") for i in term] or intercept_factors) for term in terms
    ]
    structure = (
        SimpleFormula(formulaic_terms, _ordering="none").get_model_matrix(placeholder_frame).model_spec.structure
    )
    return [
        [[(int(part.factor.expr[1:]), part.reduced) for part in scoped.factors] for scoped in term.scoped_terms]
        for term in structure
    ]


def build_design_matrix(
    terms: Sequence[Term],
    columns: Mapping[str, Column],
    row_count: int,
    state: FormulaState,
    sum_to_zero: bool = False,
    limit: tuple[int, str] = (MAX_COLUMNS, "columns"),
) -> DesignMatrix:
    """Evaluate `terms` on `columns`, which have `row_count` complete rows.

    Transforms read their fitted state from `state`, and store it there if it is absent. `sum_to_zero` selects sum
    contrasts for every factor. `limit` is the maximum column count, with the noun for the columns in the error message.
    """
    expressions = {expression.text: expression for term in terms for expression in term}
    factors = [_Factor(expression, columns, state) for expression in expressions.values()]
    factor_indices = {text: i for i, text in enumerate(expressions)}
    indexed_terms = tuple(tuple(factor_indices[expression.text] for expression in term) for term in terms)
    boolean_factors = [
        factor for factor in factors if factor.is_boolean_valued and not factor.expression.is_boolean_numeric
    ]
    # As in R, a boolean is a factor. That differs from 0/1 coding only if a marginal term is absent.
    if boolean_factors and not all(
        _has_marginal_terms(indexed_terms, factors.index(factor)) for factor in boolean_factors
    ):
        coding_state = state.setdefault(f"{' + '.join(expressions)}:{indexed_terms}", {})
        if "is_factor" not in coding_state:
            ranks = []
            for is_factor in (False, True):
                for factor in boolean_factors:
                    factor.spans_intercept = is_factor
                ranks.append(_compute_rank(_fill_matrix(indexed_terms, factors, row_count, False, limit)))
            # R would drop the extra columns as aliased if the rank is equal, as in t + I(t > 5):I(t - 5).
            coding_state["is_factor"] = ranks[1] > ranks[0]
        for factor in boolean_factors:
            factor.spans_intercept = coding_state["is_factor"]
    for index, factor in enumerate(factors):
        if (
            sum_to_zero
            and factor.is_boolean_valued
            and not factor.spans_intercept
            and _has_marginal_terms(indexed_terms, index)
        ):
            factor.values = {name: values - 0.5 for name, values in factor.values.items()}
    return _fill_matrix(indexed_terms, factors, row_count, sum_to_zero, limit)


def _compute_rank(matrix: DesignMatrix) -> int:
    return len(find_independent_columns(matrix.values)[0])


def _has_marginal_terms(indexed_terms: tuple[tuple[int, ...], ...], factor_index: int) -> bool:
    """Return whether every term that contains `factor_index` is also in `indexed_terms` without that factor."""
    terms = set(map(frozenset, indexed_terms))
    return all(term - {factor_index} in terms for term in terms)


def _fill_matrix(
    indexed_terms: tuple[tuple[int, ...], ...],
    factors: Sequence[_Factor],
    row_count: int,
    sum_to_zero: bool,
    limit: tuple[int, str],
) -> DesignMatrix:
    coding = _compute_full_rank_coding(indexed_terms, tuple(factor.spans_intercept for factor in factors))
    encoded_terms = [
        [[factors[i].encode(is_reduced, sum_to_zero) for i, is_reduced in product_factors] for product_factors in term]
        for term in coding
    ]
    widths = [
        sum(math.prod(len(encoded.names) for encoded in product_factors) for product_factors in term)
        for term in encoded_terms
    ]
    column_count = sum(widths)
    for count, max_count, noun in ((column_count, *limit), (column_count * row_count, MAX_CELLS, "cells")):
        if count > max_count:
            raise DataError(
                f"The formula gives {count:,} {noun}; the limit is {max_count:,}. "
                "Is a number or an id being used as a category?"
            )
    values = np.empty((row_count, column_count), order="F")
    names: list[str] = []
    for product_factors in chain.from_iterable(encoded_terms):
        for reversed_indices in product(*(range(len(encoded.names)) for encoded in reversed(product_factors))):
            selected_columns = list(zip(product_factors, reversed(reversed_indices), strict=True))
            column = values[:, len(names)]
            column[:] = selected_columns[0][0].get_column(selected_columns[0][1]) if selected_columns else 1
            names.append(":".join(encoded.names[i] for encoded, i in selected_columns) or "Intercept")
            for encoded, i in selected_columns[1:]:
                with np.errstate(over="ignore"):
                    column *= encoded.get_column(i)
                check_finite(column, names[-1])
    return DesignMatrix(values, names, widths)


def evaluate_new_rows(terms: Sequence[Term], frame: Frame, state: FormulaState) -> FloatArray:
    """Return the design matrix of `terms` at every row of `frame`, using the `state` of the fit."""
    return build_design_matrix(terms, frame.require_complete(list_term_columns(terms)), len(frame.index), state).values


def evaluate_offset(
    formula: RightSide, columns: Mapping[str, Column], row_count: int, state: FormulaState
) -> FloatArray:
    """Return the sum of the offsets of `formula` at `row_count` rows, or a read-only array of zeros if it has none."""
    total: FloatArray = np.broadcast_to(0.0, row_count)
    for offset in formula.offsets:
        values = (
            columns[offset.root.name].to_numbers() if isinstance(offset.root, Name) else offset.evaluate(columns, state)
        )
        if isinstance(values, Mapping) or np.ndim(values) != 1:
            raise ModelError(f"An offset must be one column, unlike {offset.text}.")
        total = total + np.asarray(values)
        check_finite(total, offset.text)
    return total


def evaluate_new_offset(formula: RightSide, frame: Frame, state: FormulaState) -> FloatArray:
    """Return the offset of `formula` at every row of `frame`, using the `state` of the fit."""
    return evaluate_offset(
        formula, frame.require_complete(list_term_columns([formula.offsets])), len(frame.index), state
    )


def find_independent_columns(values: FloatArray) -> tuple[list[int], FloatArray]:
    """Return the indices of the columns of `values` that are linearly independent of the earlier columns.

    The second return value is the factor R of the QR decomposition of the whole matrix.
    """
    independent_indices: list[int] = []
    r_factor = np.asarray(np.linalg.qr(values, mode="r"))
    residuals = r_factor.copy()
    for index, column_norm in enumerate(np.linalg.norm(r_factor, axis=0)):
        if (residual_norm := np.linalg.norm(residuals[:, index])) > _RANK_TOLERANCE * column_norm:
            independent_indices.append(index)
            residuals -= np.outer(residuals[:, index], residuals[:, index] @ residuals) / residual_norm**2
    return independent_indices, r_factor
