"""The saved form of a median model's results."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from longcop._base.aliases import FloatArray
from longcop._base.records import Record
from longcop._modeling.posterior_records import DrawsRecord
from longcop._modeling.records import OutcomeRecord
from longcop._models.median.data import MedianModelData
from longcop._models.median.design import resolve_error_process
from longcop._models.median.error_model import ErrorModel
from longcop._models.median.spec import MedianModelSpec
from longcop._models.median.trend import MAX_DEGREE, SplineBasis
from longcop.priors import DirichletProcess, decode_priors


@dataclass(frozen=True)
class TrendRecord(Record):
    """A saved `SplineBasis`. `edges` holds the first time, the knots and the last time."""

    degree: int
    edges: FloatArray

    def to_basis(self) -> SplineBasis:
        self.check_shape("edges", None)
        self.check_field("degree", 0 <= self.degree <= MAX_DEGREE, f"0 to {MAX_DEGREE}")
        self.check_field("edges", len(self.edges) > 1 and (np.diff(self.edges) >= 0).all(), "two or more sorted times")
        return SplineBasis(self.degree, self.edges)


@dataclass(frozen=True)
class MedianDataRecord(OutcomeRecord):
    trend: TrendRecord | None

    @classmethod
    def from_median_data(cls, data: MedianModelData, **other_fields: Any) -> Self:
        trend = TrendRecord(data.basis.degree, data.basis.edges) if data.basis else None
        return cls.from_data(data.model, data, trend=trend, **other_fields)

    def to_median_data(self) -> MedianModelData:
        data = self.to_data(MedianModelData, self.to_model(MedianModelSpec))
        return replace(data, basis=self.trend.to_basis()) if self.trend else data


@dataclass(frozen=True)
class L1Record(Record):
    """The saved M-estimate. The product of the design matrix and `basis` has orthonormal columns."""

    beta: FloatArray
    basis: FloatArray
    objective: float
    converged: bool

    def check_matches_data(self, data: MedianModelData) -> None:
        coefficient_count = len(data.names)
        self.check_shape("beta", coefficient_count)
        self.check_shape("basis", coefficient_count, coefficient_count)
        self.check_field("beta", coefficient_count < len(data.y), "fewer coefficients than rows")
        objective = np.abs(data.y_minus_offset - data.x @ self.beta).sum() / 2
        self.check_field("objective", np.isclose(objective, self.objective, 1e-4, 0), f"{objective:g}")


@dataclass(frozen=True)
class MedianRecord(MedianDataRecord):
    estimates: L1Record


@dataclass(frozen=True)
class MedianPosteriorRecord(DrawsRecord, MedianDataRecord):
    """A saved `MedianPosterior`. `process` is the encoded `DirichletProcess`, with all defaults resolved."""

    process: dict[str, Any]

    def to_error_model(self) -> ErrorModel:
        data, process = self.to_median_data(), decode_priors({"errors": self.process})["errors"]
        specified = process if isinstance(process, DirichletProcess) and process.size else None
        resolved = resolve_error_process(data.model.errors, data.model.exact, specified)
        self.check_field("process", process == resolved, "a complete DirichletProcess for the model's errors")
        return ErrorModel(data, resolved)
