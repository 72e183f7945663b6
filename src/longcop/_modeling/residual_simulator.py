"""Draws correlated normal residuals from specified covariance parameters."""

import numpy as np

from longcop._base.aliases import FloatArray
from longcop._base.seeds import draw_core_seed
from longcop._modeling.covariance import CovarianceData
from longcop._modeling.parameters import SpecifiedParameters
from longcop._native import core


class ResidualSimulator:
    def __init__(self, covariance: CovarianceData, parameters: SpecifiedParameters) -> None:
        self.panel, self._model = covariance.panel, covariance.core_model
        names = self._model.list_parameter_names()
        defaults = {name: 0 for name in names if name.startswith("cov(")}
        self._parameters = self._model.resolve_parameters(parameters.get_numbers(names, defaults))
        parameters.record_truth({entry.name: entry.value for entry in self._model.report_variances(self._parameters)})

    def draw(self, rng: np.random.Generator) -> FloatArray:
        return self._model.simulate(self._parameters, draw_core_seed(rng))

    def to_core_margin(self, is_innovation: bool) -> core.MarginSimulator:
        """Return a simulator that maps a copula's normal scores to these residuals."""
        return core.MarginSimulator.from_covariance_model(self._model, self._parameters, is_innovation)
