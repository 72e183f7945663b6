"""The contrast matrices that test each term of a formula."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from longcop._base.aliases import FloatArray
from longcop._data.design_matrix import DesignMatrix, build_design_matrix
from longcop._data.expression import FormulaState
from longcop._data.formula import Term
from longcop._data.frame import Column


@dataclass(frozen=True, eq=False)
class TermLayout:
    """A formula's terms, with the design matrix that results from evaluating them on `columns`."""

    terms: Sequence[Term]
    matrix: DesignMatrix
    columns: Mapping[str, Column]
    state: FormulaState

    def build_contrasts(
        self, anova_type: int, metric: FloatArray, estimated_columns: Sequence[int] | None = None
    ) -> dict[str, FloatArray]:
        """Return each term's contrasts over the coefficients, whose covariance up to a scale is `metric`.

        `estimated_columns` are the matrix's columns that have a coefficient, by default all. A term that has none of
        them is omitted, as is the intercept.
        """
        column_indices = range(len(self.matrix.names)) if estimated_columns is None else estimated_columns
        if anova_type == 3:
            return self._build_type_3_contrasts(list(column_indices))
        indices_by_term = self._group_by_term(self.matrix, column_indices)
        identity, contrasts = np.eye(len(metric)), {}
        # Type 2: a term's coefficients as they would be estimated without the terms that contain it.
        for term, indices in indices_by_term.items():
            containing_indices = [
                i for other, group in indices_by_term.items() if set(other) > set(term) for i in group
            ]
            containing_rows = metric[containing_indices]
            regression = np.linalg.solve(containing_rows[:, containing_indices], containing_rows[:, indices])
            contrasts[":".join(term)] = identity[indices] - regression.T @ identity[containing_indices]
        return contrasts

    def _build_type_3_contrasts(self, column_indices: list[int]) -> dict[str, FloatArray]:
        """Return the contrasts that give each term's coefficients under sum-to-zero coding of every factor."""
        recoded, transform = self._sum_to_zero_coding
        contrasts = {}
        for term, indices in self._group_by_term(recoded, range(len(transform))).items():
            # The F test's degrees of freedom depend slightly on the basis of the rows, so this uses lmerTest's basis.
            rows = np.linalg.solve(transform[np.ix_(indices, indices)], transform[indices])
            rows = rows[np.isin(indices, column_indices)]
            if len(rows):
                contrasts[":".join(term)] = rows[:, column_indices]
        return contrasts

    @cached_property
    def _sum_to_zero_coding(self) -> tuple[DesignMatrix, FloatArray]:
        """The design matrix in sum-to-zero coding, and the linear map from the fitted coefficients to that coding."""
        recoded = build_design_matrix(self.terms, self.columns, len(self.matrix.values), self.state, sum_to_zero=True)
        q_factor, r_factor = np.linalg.qr(recoded.values)
        return recoded, np.linalg.solve(r_factor, q_factor.T @ self.matrix.values)

    def _group_by_term(self, matrix: DesignMatrix, column_indices: Sequence[int]) -> dict[tuple[str, ...], list[int]]:
        """Return the indices into `column_indices` of each term's columns, keyed by the term's factors."""
        groups: dict[tuple[str, ...], list[int]] = {}
        for index, term_index in enumerate(np.repeat(np.arange(len(self.terms)), matrix.widths)[list(column_indices)]):
            if term := self.terms[term_index]:
                groups.setdefault(tuple(factor.text for factor in term), []).append(index)
        return groups
