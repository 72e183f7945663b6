"""Ordinary least squares, which ignores the correlation within subjects."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from longcop import OutcomeFit, OutcomeModel, Summary
from longcop._base.aliases import FloatArray
from longcop._inference.estimates import Estimates
from longcop._inference.seemingly_unrelated import Regression, SeeminglyUnrelated
from longcop._modeling.outcome_data import OutcomeData
from longcop._modeling.records import OutcomeRecord


@dataclass(frozen=True)
class OlsModel(OutcomeModel, name="ols"):
    time: str | None = None

    def fit(self, data, method="ml", *, threads=None):
        data = self._resolve_data(data)
        return OlsResult(data, np.linalg.lstsq(data.fixed.values, data.y_minus_offset)[0])

    def _build_data(self, frame, has_response=True):
        return OutcomeData.from_frame(self, frame, has_response)


@dataclass(frozen=True)
class OlsRecord(OutcomeRecord):
    beta: FloatArray


@dataclass(frozen=True, repr=False, eq=False)
class OlsResult(OutcomeFit, kind="ols"):
    _beta: FloatArray

    converged = True

    def summary(self, level=0.95):
        return Summary("Least squares", self._panel.summary_fields, {"Coefficients": self.table(level)})

    @cached_property
    def _estimates(self):
        x, y = self._data.fixed.values, self._data.y_minus_offset
        variance = np.square(y - x @ self._beta).sum() / (len(y) - len(self._beta))
        regression = Regression(self._panel, x, y, self._beta, variance * np.linalg.inv(x.T @ x), variance)
        return Estimates(self._data.fixed.names, self._beta, SeeminglyUnrelated([regression]))

    def _to_record(self):
        return OlsRecord.from_data(self.model, self._data, beta=self._beta)

    @classmethod
    def _from_record(cls, raw):
        record = raw.decode(OlsRecord)
        data = record.to_data(OutcomeData, record.to_model(OlsModel))
        record.check_shape("beta", len(data.fixed.names))
        return cls(data, record.beta)
