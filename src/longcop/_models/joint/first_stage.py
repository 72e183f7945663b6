"""The fitted margins of a copula model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from longcop._modeling.margin import Margin
from longcop._models.joint.data import JointModelData
from longcop._native import core


@dataclass(frozen=True, eq=False)
class FirstStage:
    """Two fitted margins and their normal scores, which every copula that is fitted to them shares."""

    margins: tuple[Margin, Margin]
    data: JointModelData
    is_innovation: bool
    threads: int

    @cached_property
    def joint(self) -> core.Joint:
        data, design = self.data, self.data.dependence
        return core.Joint(
            [margin._to_core_margin(self.is_innovation, self.threads) for margin in self.margins],
            [panel.subject_codes for panel in data.panels],
            data.paired_rows,
            design.offsets,
            np.empty((0, 0)) if design.is_saturated else design.rows,
            data.panels[0].clusters,
        )

    @cached_property
    def has_true_likelihood(self) -> bool:
        """Whether the model implies independent pairs of scores, so that its likelihood is not composite."""
        return all(margin._has_independent_scores(self.is_innovation) for margin in self.margins)

    @property
    def responses(self) -> list[str]:
        return [data.response for data in self.data.margin_data]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "joint"}
