"""The error model of a median regression for one data set: its groups, scale terms and rounding."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from longcop._base.aliases import AnyIndex, FloatArray, IndexArray
from longcop._base.exceptions import DataError, ModelError
from longcop._base.messages import Option
from longcop._data.design_matrix import build_design_matrix
from longcop._data.formula import list_term_columns
from longcop._data.frame import Column, Frame
from longcop._models.median.data import MedianModelData
from longcop._models.median.design import (
    MAX_SAMPLED_COLUMNS,
    MIN_ROWS,
    ErrorGroups,
    RoundedResponse,
    build_sampling_design,
)
from longcop._native import core
from longcop.priors import DirichletProcess


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """The inputs of the sampler that describe the errors of `data`."""

    data: MedianModelData
    process: DirichletProcess
    """The prior of the error distribution, with all defaults resolved."""

    @cached_property
    def levels(self) -> AnyIndex:
        """The levels of the `by` column, or a single empty string if the model has no `by`."""
        by = self.data.model.by
        return self.data.panel.columns[by].labels.levels if by else pd.Index([""])

    @property
    def groups(self) -> IndexArray:
        """The index in `levels` of each row's group."""
        return self._groups.codes

    def find_group_index(self, group: object) -> int:
        """Return the index in `levels` of `group`, which must be None if the model has no `by`."""
        if (by := self.data.model.by) is None:
            if group is not None:
                raise ModelError(t"group must be None, as the model has no {Option('by')}, not {group!r}.")
            return 0
        if group not in (levels := self.levels.tolist()):
            raise ModelError(f"group must be one of {levels}, as the errors are by {by!r}, not {group!r}.")
        return levels.index(group)

    @cached_property
    def correlations(self) -> list[str]:
        """The name of each group's correlation structure."""
        specified = self.data.model.correlation
        if isinstance(specified, str):
            return [specified] * len(self.levels)
        if missing := [level for level in self.levels.tolist() if level not in dict(specified)]:
            raise DataError(f"correlation has no structure for the level {missing[0]!r} of {self.data.model.by!r}.")
        return [dict(specified)[level] for level in self.levels.tolist()]

    @cached_property
    def scale(self) -> pd.DataFrame:
        """The design matrix of the log scale, without the columns that are constant within every group."""
        columns = self._build_scale_columns(self.data.panel.columns, len(self.groups))
        is_selected = (columns.groupby(self.groups).max() > columns.groupby(self.groups).min()).any()
        if self.data.model.scale == "auto":
            # The few rows of a rare factor level could be fitted exactly, which would give that level a scale of 0.
            is_selected &= (columns != columns.median()).sum() >= MIN_ROWS
        return columns.loc[:, is_selected]

    def evaluate_new_scale(self, frame: Frame) -> FloatArray:
        model = self.data.model
        columns = frame.require_complete([model.time, *list_term_columns(model._scale_terms)])
        return self._build_scale_columns(columns, len(frame.index))[self.scale.columns].to_numpy(np.float64)

    @cached_property
    def response(self) -> RoundedResponse:
        data = self.data
        names, columns = data.formula.response.columns, data.panel.columns
        has_source_column = len(names) == 1 and names[0] in columns and columns[names[0]].is_numeric
        recorded = columns[names[0]].to_numbers() if has_source_column else data.y
        return RoundedResponse(data.response, data.y, recorded, data.model.resolution, data.offset)

    @cached_property
    def design(self) -> core.MedianDesign:
        data, groups, correlations = self.data, self._groups, self.correlations
        x, scale = (data.names, data.x), (self.scale.columns.tolist(), self.scale.to_numpy(np.float64))
        with data.explain_aliased_trend(), data.panel.annotate_row_errors():
            return build_sampling_design(
                self.response, x, scale, data.panel.time, groups, correlations, self.process, vars(data.model)
            )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "design"}

    @cached_property
    def _groups(self) -> ErrorGroups:
        panel, by = self.data.panel, self.data.model.by
        codes = panel.columns[by].labels.codes if by else np.zeros(len(panel.rows), np.intp)
        with panel.annotate_row_errors():
            return ErrorGroups(by, self.levels.tolist(), codes, panel.offsets)

    def _build_scale_columns(self, columns: Mapping[str, Column], row_count: int) -> pd.DataFrame:
        model = self.data.model
        matrix = build_design_matrix(
            model._scale_terms, columns, row_count, self.data.state, limit=(MAX_SAMPLED_COLUMNS, "terms of the scale")
        )
        frame = pd.DataFrame(matrix.values, columns=matrix.names)
        if model.scale == "auto":
            frame[model.time] = columns[model.time].to_numbers()
        return frame
