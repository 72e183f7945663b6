"""The covariance model of one outcome's rows, which has no response."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from longcop._base.aliases import IndexArray
from longcop._base.core_types import StructureOptions
from longcop._base.exceptions import DataError
from longcop._base.messages import Option
from longcop._data.design_matrix import DesignMatrix, build_design_matrix
from longcop._data.expression import FormulaState
from longcop._data.formula import Formula
from longcop._data.frame import Column
from longcop._data.panel import Panel
from longcop._data.time_encoder import TimeEncoder
from longcop._native import core
from longcop.serial import Structure


def build_random_matrix(
    formula: Formula, columns: Mapping[str, Column], row_count: int, state: FormulaState
) -> tuple[DesignMatrix, list[int]]:
    """Return the random-effects design matrix Z, and the sizes of its blocks of correlated effects."""
    limit = core.MAX_RANDOM_EFFECTS, "random effects"
    matrices = [build_design_matrix(part.terms, columns, row_count, state, limit=limit) for part in formula.random]
    block_sizes: list[int] = []
    for part, matrix in zip(formula.random, matrices, strict=True):
        block_sizes += [len(matrix.names)] if part.correlated else [1] * len(matrix.names)
    return DesignMatrix.stack_columns(matrices, row_count), block_sizes


@dataclass(frozen=True, eq=False)
class CovarianceData:
    """The rows, random-effects design matrix and error structure that determine an outcome's covariance."""

    panel: Panel
    random: DesignMatrix
    blocks: list[int]
    """The sizes of the groups of correlated random effects."""
    serial: Structure
    nugget: bool = False
    variance_by: str | None = None

    @classmethod
    def from_structure(
        cls, panel: Panel, serial: Structure, nugget: bool = False, variance_by: str | None = None
    ) -> Self:
        """Return a covariance model with no random effects."""
        return cls(panel, DesignMatrix.stack_columns([], len(panel.rows)), [], serial, nugget, variance_by)

    @property
    def groups(self) -> IndexArray:
        """The code of each row's level of `variance_by`, or an empty array if `variance_by` is None."""
        column_name = self.variance_by
        return self.panel.columns[column_name].labels.codes if column_name else np.empty(0, np.intp)

    @property
    def serial_options(self) -> StructureOptions:
        """The core's options for `serial`, with a date or duration `origin` converted to days."""
        options, time_name = self.serial._to_core_options(), str(self.panel.time_name)
        if "origin" not in options:
            return options
        origin, time_encoder = options["origin"], self.panel.columns[time_name].time_encoder
        if time_encoder is None or time_encoder.origin is None:
            if isinstance(origin, datetime.date):
                raise DataError(f"The origin is a date, but {time_name!r} holds no dates. Give the origin as a number.")
            return options
        origin_encoder = TimeEncoder.from_values(pd.Series([origin]))
        if origin_encoder is None or origin_encoder.kind != time_encoder.kind:
            raise DataError(
                t"{time_name!r} holds {time_encoder.kind}, so the process needs one of the same kind as its "
                t"{Option('origin')}, not {origin!r}. If subjects start on different days, use the time since each "
                t"one's start instead."
            )
        return options | {"origin": time_encoder.to_days([origin])[0]}

    @property
    def description(self) -> str:
        """The description of the error structure in summaries and comparison tables."""
        panel = self.panel
        phrases = [self.serial.name + (f" in {panel.time_name}" if core.uses_time(self.serial.name) else "")]
        for name, value in self.serial._to_core_options().items():
            if name == "knots":
                knots = core.compute_knot_positions(self.serial_options, panel.time.min(), panel.time.max())
                first, last = f"{knots[0]:.4g}", f"{knots[-1]:.4g}"
                phrases.append(f"{len(knots):,} knots from {first} to {last}" if knots[1:] else f"knot {first}")
            else:
                phrases.append(f"{name} {value:g}" if isinstance(value, float) else f"{name} {value}")
        phrases += ["a nugget"] * self.nugget + [f"variance by {self.variance_by}"] * bool(self.variance_by)
        return ", ".join(phrases)

    @cached_property
    def core_model(self) -> core.CovarianceModel:
        panel, variance_by = self.panel, self.variance_by
        with panel.annotate_row_errors():
            return core.CovarianceModel(
                self.random.values,
                panel.time,
                panel.offsets,
                self.groups,
                self.serial.name,
                self.serial_options,
                self.nugget,
                self.blocks,
                self.random.names,
                list(map(str, panel.columns[variance_by].labels.levels)) if variance_by else [],
            )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "core_model"}
