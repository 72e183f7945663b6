"""The saved form of a copula model's result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from longcop._base.aliases import BoolArray, FloatArray
from longcop._base.core_types import CoreCopulaFit
from longcop._base.label_codec import encode_label
from longcop._base.records import RawRecord, Record
from longcop._base.result import decode_result
from longcop._base.threads import resolve_thread_count
from longcop._data.records import ColumnRecord, select_stored_rows
from longcop._modeling.margin import Margin
from longcop._modeling.records import ModelRecord
from longcop._models.joint.copula_fit import CopulaFit, CopulaSpec
from longcop._models.joint.data import JointModelData
from longcop._models.joint.first_stage import FirstStage
from longcop._models.joint.spec import CopulaModelSpec
from longcop.copulas import validate_rotation


@dataclass(frozen=True)
class ThetaRecord(Record):
    """The saved fields of a `CoreCopulaFit`.

    `position` holds each level's estimate on the search scale if the design is saturated, or else the regression's
    coordinates. `unimodal` is true if every global search found exactly one local maximum.
    """

    theta: FloatArray
    df: float | None
    llf: float
    theta_on_boundary: BoolArray
    df_on_boundary: bool
    unimodal: bool
    converged: bool
    position: FloatArray


@dataclass(frozen=True)
class CopulaRecord(Record):
    """One saved copula fit. `df` is the fixed degrees of freedom, or None."""

    family: str
    rotation: int | float
    df: int | float | None
    estimates: ThetaRecord

    @classmethod
    def from_fit(cls, fit: CopulaFit) -> Self:
        spec, estimate = fit.copula_spec, fit.estimate
        estimates = ThetaRecord(
            theta=estimate["theta"],
            df=estimate["df"],
            llf=estimate["llf"],
            theta_on_boundary=estimate["theta_on_boundary"],
            df_on_boundary=estimate["df_on_boundary"],
            unimodal=estimate["unimodal"],
            converged=estimate["converged"],
            position=estimate["position"],
        )
        return cls(spec.family, encode_label(spec.rotation), encode_label(spec.df), estimates)

    def to_fit(self, stage: FirstStage) -> CopulaFit:
        estimates, design = self.estimates, stage.data.dependence
        estimates.check_shape("theta", design.level_count)
        estimates.check_shape("theta_on_boundary", design.level_count)
        estimates.check_shape("position", len(design.basis))
        estimates.check_field("df", estimates.df is not None or not estimates.df_on_boundary, "a number")
        estimate = CoreCopulaFit(
            theta=estimates.theta,
            df=estimates.df,
            llf=estimates.llf,
            theta_on_boundary=estimates.theta_on_boundary,
            df_on_boundary=estimates.df_on_boundary,
            unimodal=estimates.unimodal,
            converged=estimates.converged,
            position=estimates.position,
        )
        fit = CopulaFit(stage, CopulaSpec(self.family, validate_rotation(self.rotation), self.df), estimate)
        fit.make_copula(estimates.theta)  # This validates the family and its parameters.
        return fit


@dataclass(frozen=True)
class JointRecord(ModelRecord):
    """A saved `CopulaResult`. `chosen` is the index in `copulas` of the selected fit."""

    margins: tuple[RawRecord, RawRecord]
    predictors: list[ColumnRecord]
    copulas: list[CopulaRecord]
    chosen: int

    @classmethod
    def from_fits(cls, model: CopulaModelSpec, fits: Sequence[CopulaFit], selected_fit: CopulaFit) -> Self:
        data = selected_fit.stage.data
        used_rows = np.union1d(*(panel.rows for panel in data.panels))
        stored_rows = select_stored_rows(len(data.panels[0].frame_index), used_rows)
        return cls.from_model(
            model,
            margins=tuple(margin._encode(margin._to_record(used_rows)) for margin in selected_fit.stage.margins),
            predictors=[
                ColumnRecord.from_column(name, column.take(stored_rows)) for name, column in data.predictors.items()
            ],
            copulas=[CopulaRecord.from_fit(fit) for fit in fits],
            chosen=fits.index(selected_fit),
        )

    def to_fits(self, model: CopulaModelSpec) -> tuple[CopulaFit, ...]:
        margins = [result for result in map(decode_result, self.margins) if isinstance(result, Margin)]
        self.check_field("margins", len(margins) == 2, "two fits that can be margins")
        self.check_field("chosen", 0 <= self.chosen < len(self.copulas), "an index into copulas")
        first, second = margins
        predictors = {record.name: record.to_column(len(first._panel.frame_index)) for record in self.predictors}
        data = JointModelData.from_margins((first._data, second._data), model.dependence, predictors)
        stage = FirstStage((first, second), data, model.scores == "innovation", resolve_thread_count(None))
        return tuple(record.to_fit(stage) for record in self.copulas)
