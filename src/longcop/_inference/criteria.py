"""The information criteria of any fit by likelihood."""

import math
from abc import ABC, abstractmethod


class InformationCriteria(ABC):
    """Adds AIC and BIC to a result that has a log-likelihood."""

    @property
    @abstractmethod
    def llf(self) -> float:
        """The maximised log-likelihood."""

    @property
    @abstractmethod
    def n_params(self) -> float:
        """The number of estimated parameters."""

    @property
    @abstractmethod
    def nobs(self) -> int:
        """The number of rows used."""

    @property
    def aic(self) -> float:
        """Akaike's information criterion, `2 * n_params - 2 * llf`."""
        return compute_criteria(self.llf, self.n_params, self.nobs)["aic"]

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, `log(nobs) * n_params - 2 * llf`."""
        return compute_criteria(self.llf, self.n_params, self.nobs)["bic"]


def compute_criteria(llf: float, n_params: float, nobs: int) -> dict[str, float]:
    return {"aic": 2 * n_params - 2 * llf, "bic": math.log(nobs) * n_params - 2 * llf}
