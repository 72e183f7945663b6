"""One outcome's rows, response and fixed-effect columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from longcop._base.aliases import FloatArray
from longcop._data.design_matrix import (
    MAX_COLUMNS,
    DesignMatrix,
    build_design_matrix,
    evaluate_new_offset,
    evaluate_offset,
)
from longcop._data.expression import FormulaState
from longcop._data.formula import Formula, parse_formula
from longcop._data.frame import Frame
from longcop._data.panel import Panel
from longcop._data.response import read_outcome
from longcop._inference.terms import TermLayout
from longcop._modeling.interfaces import ModelData
from longcop._modeling.model import OutcomeModel


@dataclass(frozen=True, eq=False)
class OutcomeData(ModelData):
    model: OutcomeModel
    panel: Panel
    y: FloatArray
    """Empty for a design that has no response yet."""
    fixed: DesignMatrix
    state: FormulaState
    offset: FloatArray

    column_noun: ClassVar[str] = "columns"
    """The noun for the fixed-effect columns in the error that there are more than `max_columns`."""

    @classmethod
    def from_frame(
        cls, model: OutcomeModel, frame: Frame, has_response: bool = True, max_columns: int = MAX_COLUMNS
    ) -> Self:
        formula = parse_formula(model.formula)
        panel, y = read_outcome(frame, formula, model._covariates, model.subject, model.time, has_response)
        with panel.annotate_row_errors():
            return cls.from_panel(model, panel, y, max_columns)

    @classmethod
    def from_panel(cls, model: OutcomeModel, panel: Panel, y: FloatArray, max_columns: int = MAX_COLUMNS) -> Self:
        formula, state, row_count = parse_formula(model.formula), FormulaState(), len(panel.rows)
        fixed = build_design_matrix(
            formula.fixed, panel.columns, row_count, state, limit=(max_columns, cls.column_noun)
        )
        extra_fields = cls._build_extra_fields(model, panel, state)
        offset = evaluate_offset(formula, panel.columns, row_count, state)
        return cls(model, panel, y, fixed, state, offset, **extra_fields)

    @classmethod
    def _build_extra_fields(cls, model: Any, panel: Panel, state: FormulaState) -> dict[str, Any]:
        """Return the values of the fields that a subclass adds."""
        return {}

    @property
    def panels(self) -> list[Panel]:
        return [self.panel]

    @property
    def matrices(self) -> list[DesignMatrix]:
        """The design matrices that a saved file checks when it is loaded."""
        return [self.fixed]

    @property
    def y_minus_offset(self) -> FloatArray:
        return self.y - self.offset if self.formula.offsets else self.y

    @property
    def term_layout(self) -> TermLayout:
        return TermLayout(self.formula.fixed, self.fixed, self.panel.columns, self.state)

    @property
    def formula(self) -> Formula:
        return parse_formula(self.model.formula)

    @property
    def response(self) -> str:
        return self.formula.response.text

    def count_subject_level_columns(self) -> int:
        """Return the number of fixed-effect columns that are constant within every subject."""
        x, starts = self.fixed.values, self.panel.offsets[:-1]
        return int((np.minimum.reduceat(x, starts) == np.maximum.reduceat(x, starts)).all(axis=0).sum())

    def compute_new_offset(self, frame: Frame) -> FloatArray:
        return evaluate_new_offset(self.formula, frame, self.state)

    def with_responses(self, responses: Sequence[FloatArray]) -> Self:
        return replace(self, y=self.panel.sort_values(responses[0], self.response))

    def _get_identity(self) -> dict[str, Any]:
        columns = {name: column.values for name, column in self.panel.columns.items()}
        return {"columns": columns, "rows": self.panel.rows, "index": self.panel.frame_index}


def to_frame_order(data: OutcomeData, values: FloatArray) -> FloatArray:
    """Reorder `values` from the panel's sorted order to the order of the input frame."""
    return values[np.argsort(data.panel.rows)]
