"""The saved form of a study, which holds its estimates but no code."""

from dataclasses import dataclass
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd

from longcop._base.aliases import FloatArray, FloatSeries
from longcop._base.exceptions import ModelError
from longcop._base.label_codec import decode_index, decode_label, encode_index, encode_label
from longcop._base.records import Int32Array, NonFiniteArray, Record
from longcop._studies.store import ReplicateStore
from longcop._studies.task import Estimator, ReplicateTask
from longcop._studies.truth import Truth


@dataclass(frozen=True)
class CurveRecord(Record):
    """The true values of a curve."""

    at: dict[str, Any]
    """The encoded index of the points at which the curve is evaluated."""
    curve: FloatArray

    def to_series(self) -> FloatSeries:
        self.check_shape("curve", len(index := decode_index(self.at)))
        return pd.Series(self.curve, index)


@dataclass(frozen=True)
class ScenarioRecord(Record):
    """One scenario's settings, true values and entry of `ReplicateStore.values`."""

    settings: list[tuple[str, Any]]
    truth: list[tuple[str, CurveRecord | float]]
    estimates: NonFiniteArray

    def to_truth(self) -> Truth:
        return Truth.from_mapping(
            {name: value.to_series() if isinstance(value, CurveRecord) else value for name, value in self.truth}
        )


@dataclass(frozen=True)
class StudyRecord(Record):
    """The saved form of a `StudyResult`."""

    seed: str
    """The 64-bit seed in decimal digits."""
    level: float
    """The confidence level."""
    estimators: list[str]
    scenarios: list[ScenarioRecord]
    codes: Int32Array
    """Signed indices into `messages`, as in `ReplicateStore.codes`."""
    messages: list[str]

    @classmethod
    def from_study(cls, task: ReplicateTask, store: ReplicateStore) -> Self:
        scenarios = [
            ScenarioRecord(
                [(name, encode_label(value)) for name, value in settings.items()],
                [(name, _encode_truth(value)) for name, value in truth.values.items()],
                estimates,
            )
            for settings, truth, estimates in zip(task.scenarios, task.truths, store.values, strict=True)
        ]
        messages = list(store.message_codes)
        return cls(str(task.seed), task.confidence_level, list(task.estimators), scenarios, store.codes, messages)

    def to_task(self) -> ReplicateTask:
        scenarios = [{name: decode_label(value) for name, value in record.settings} for record in self.scenarios]
        has_same_names = len({tuple(settings) for settings in scenarios}) == 1
        self.check_field("scenarios", has_same_names, "one or more scenarios with the same setting names")
        estimators: dict[str, Estimator] = dict.fromkeys(self.estimators, _raise_missing_code_error)
        truths = [record.to_truth() for record in self.scenarios]
        return ReplicateTask(_raise_missing_code_error, estimators, scenarios, truths, int(self.seed), self.level)

    def to_store(self, task: ReplicateTask) -> ReplicateStore:
        self.check_shape("codes", len(self.scenarios), None, len(task.estimators))
        store = ReplicateStore(task, self.codes.shape[1])
        for record, values in zip(self.scenarios, store.values, strict=True):
            record.check_shape("estimates", *values.shape)
        store.values = [record.estimates for record in self.scenarios]
        store.codes, store.message_codes = self.codes, {text: code for code, text in enumerate(self.messages)}
        self.check_field("codes", np.abs(self.codes).max() < len(store.message_codes), "indices into messages")
        store.is_done[:], store.finished_count = True, store.is_done.size
        return store


def _encode_truth(value: FloatSeries | float) -> CurveRecord | float:
    return (
        CurveRecord(encode_index(value.index), np.asarray(value, np.float64)) if isinstance(value, pd.Series) else value
    )


def _raise_missing_code_error(*args: Any, **kwargs: Any) -> NoReturn:
    raise ModelError(
        "A saved study holds no code, so it cannot recompute a replicate. Rerun the script that created it."
    )
