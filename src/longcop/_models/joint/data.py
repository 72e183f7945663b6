"""The data of two outcomes from one frame, aligned by row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from longcop._base.aliases import FloatArray, IndexArray
from longcop._data.formula import list_term_columns
from longcop._data.frame import Column, Frame
from longcop._data.panel import Panel, remap_row_errors
from longcop._modeling.interfaces import ModelData
from longcop._modeling.outcome_data import OutcomeData
from longcop._models.joint.dependence import DependenceDesign, parse_dependence
from longcop._native import core


@dataclass(frozen=True, eq=False)
class JointModelData(ModelData):
    """The data of both margins, and their pairs.

    A pair is a row that has both outcomes and all predictors of the dependence. Pairs are sorted by dependence level.
    """

    margin_data: tuple[OutcomeData, OutcomeData]
    paired_rows: tuple[IndexArray, IndexArray]
    """For each margin, the index of each pair in that margin's sorted rows."""
    complete_row_count: int
    """The number of rows with both outcomes."""
    dependence: DependenceDesign
    predictors: Mapping[str, Column]
    """Copies of the frame's columns that the dependence formula uses."""

    @classmethod
    def from_margins(
        cls, margin_data: tuple[OutcomeData, OutcomeData], dependence: str, frame: Frame | Mapping[str, Column]
    ) -> JointModelData:
        first_panel, second_panel = (data.panel for data in margin_data)
        outcome_names = " and ".join(data.response for data in margin_data)
        predictor_names = list_term_columns(parse_dependence(dependence))
        paired_rows: IndexArray = np.array(core.align_rows([first_panel.rows, second_panel.rows]))
        complete_row_count = paired_rows.shape[1]
        core.check_pair_count(complete_row_count, outcome_names, "Put both outcomes of a visit in one row.")
        for name in predictor_names:
            is_missing = frame[name].find_missing().take(first_panel.rows.take(paired_rows[0]))
            paired_rows = paired_rows.compress(~is_missing, axis=1)
            remedy = f"The rest of the {complete_row_count:,} rows have a missing value in {name!r}."
            core.check_pair_count(paired_rows.shape[1], outcome_names, remedy)
        with first_panel.annotate_row_errors(), remap_row_errors(paired_rows[0]):
            columns = {name: frame[name].take(first_panel.rows[paired_rows[0]]) for name in predictor_names}
            design, order = DependenceDesign.from_columns(dependence, columns, paired_rows.shape[1])
        first_rows, second_rows = paired_rows if order is None else paired_rows.take(order, axis=1)
        if not design.is_constant:
            design.check_support(
                np.repeat(np.arange(len(first_panel.subjects)), np.diff(first_panel.offsets))[first_rows]
            )
        predictors = {name: frame[name].take(np.arange(len(first_panel.frame_index))) for name in predictor_names}
        return cls(margin_data, (first_rows, second_rows), complete_row_count, design, predictors)

    def with_responses(self, responses: Sequence[FloatArray]) -> Self:
        first, second = (data.with_responses([y]) for data, y in zip(self.margin_data, responses, strict=True))
        return replace(self, margin_data=(first, second))

    def _get_identity(self) -> dict[str, Any]:
        predictors = {name: column.values for name, column in self.predictors.items()}
        return {"margins": [data._get_identity() for data in self.margin_data], "predictors": predictors}

    @property
    def panels(self) -> list[Panel]:
        return [data.panel for data in self.margin_data]

    @property
    def n_pairs(self) -> int:
        return len(self.paired_rows[0])

    @property
    def n_subjects(self) -> int:
        return core.number_subjects([panel.subject_codes for panel in self.panels])[1]

    @property
    def columns(self) -> dict[str, Column]:
        """The columns of the time and of the dependence's predictors, with one row per pair."""
        panel, rows = self.margin_data[0].panel, self.paired_rows[0]
        time = {panel.time_name: panel.columns[panel.time_name].take(rows)} if panel.time_name else {}
        return time | {name: column.take(panel.rows[rows]) for name, column in self.predictors.items()}

    @property
    def subjects(self) -> IndexArray:
        """The index of each pair's subject among the first margin's subjects."""
        return np.searchsorted(self.margin_data[0].panel.offsets, self.paired_rows[0], side="right") - 1
