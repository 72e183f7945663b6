"""A mixed model's arrays for one data set."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from longcop._data.design_matrix import DesignMatrix
from longcop._data.expression import FormulaState
from longcop._data.formula import parse_formula
from longcop._data.panel import Panel
from longcop._modeling.covariance import CovarianceData, build_random_matrix
from longcop._modeling.outcome_data import OutcomeData
from longcop._models.mixed.spec import MixedModelSpec
from longcop._native import core


@dataclass(frozen=True, eq=False)
class MixedModelData(OutcomeData):
    model: MixedModelSpec
    covariance: CovarianceData
    identified_methods: set[str] = field(default_factory=set)
    """The methods that are known to identify every covariance parameter, which holds for any response."""

    @classmethod
    def _build_extra_fields(cls, model: MixedModelSpec, panel: Panel, state: FormulaState) -> dict[str, Any]:
        random_matrix, block_sizes = build_random_matrix(
            parse_formula(model.formula), panel.columns, len(panel.rows), state
        )
        covariance = CovarianceData(panel, random_matrix, block_sizes, model.serial, model.nugget, model.variance_by)
        return {"covariance": covariance}

    @property
    def matrices(self) -> list[DesignMatrix]:
        return [self.fixed, self.covariance.random]

    @property
    def summary_fields(self) -> dict[str, str]:
        """The header fields of a summary, which describe the model and the data."""
        return {"Formula": self.model.formula, "Errors": self.covariance.description, **self.panel.summary_fields}

    @cached_property
    def design(self) -> core.Design:
        covariance, names = self.covariance.core_model, [*self.fixed.names, self.response]
        with self.panel.annotate_row_errors():
            return core.Design(covariance, self.y_minus_offset, self.fixed.values, names, self.panel.clusters)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "design"}
