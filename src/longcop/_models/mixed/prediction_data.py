"""The rows to predict at, as the core takes them."""

from dataclasses import dataclass

import numpy as np

from longcop._base.aliases import FloatArray, IndexArray
from longcop._data.design_matrix import evaluate_new_rows
from longcop._data.frame import Frame
from longcop._modeling.covariance import build_random_matrix
from longcop._models.mixed.data import MixedModelData
from longcop._native import core


@dataclass(frozen=True, eq=False)
class PredictionData:
    """The prediction targets x'beta + z'b, plus the serial process if `with_process`, sorted by subject and time."""

    subjects: IndexArray
    x: FloatArray
    z: FloatArray
    time: FloatArray
    groups: IndexArray
    with_process: bool
    order: IndexArray
    """Each target's row index in the input frame."""

    @classmethod
    def from_random_effects(cls, data: MixedModelData) -> PredictionData:
        """Return a target for each random effect of each subject, with the effect varying fastest."""
        subject_count, effect_count = len(data.panel.subjects), len(data.covariance.random.names)
        subjects = np.repeat(np.arange(subject_count), effect_count)
        x = np.zeros((len(subjects), len(data.fixed.names)), order="F")
        z = np.tile(np.eye(effect_count), (subject_count, 1))
        return cls(subjects, x, z, np.empty(0), np.empty(0, np.intp), False, np.arange(len(subjects)))

    @classmethod
    def from_frame(cls, data: MixedModelData, frame: Frame, subjects: IndexArray) -> PredictionData:
        model, row_count = data.model, len(frame.index)
        x = evaluate_new_rows(data.formula.fixed, frame, data.state)
        columns = frame.require_complete(data.formula.predictors)
        z = build_random_matrix(data.formula, columns, row_count, data.state)[0].values
        time, groups = np.empty(0), np.empty(0, np.intp)
        if model.time and core.uses_time(model.serial.name):
            time = frame.require_complete([model.time])[model.time].to_numbers()
        if variance_by := model.variance_by:
            labels = frame.require_complete([variance_by])[variance_by].labels
            groups = labels.recode(data.panel.columns[variance_by].labels.levels, variance_by).codes
        order, _ = core.order_rows(subjects, time)
        x, z = (matrix.T.take(order, axis=1).T for matrix in (x, z))
        return cls(subjects[order], x, z, time[order[: len(time)]], groups[order[: len(groups)]], True, order)

    def restore_order(self, values: FloatArray) -> FloatArray:
        """Return `values` with its first axis in the order of the input frame."""
        restored = np.empty_like(values)
        restored[self.order] = values
        return restored
