"""The base classes of the models' results."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd

from longcop._base.aliases import FloatArray
from longcop._base.result import Predictor, Result
from longcop._base.specification import encode_specification
from longcop._base.summary import Summary
from longcop._data.panel import Panel
from longcop._inference.estimates import EstimatesMixin
from longcop._modeling.model import Model, OutcomeModel
from longcop._modeling.outcome_data import OutcomeData


class FitResult(Result):
    """The base of every fitted model and posterior."""

    _statistic_names: ClassVar[tuple[str, ...]] = ("converged", "nobs", "n_subjects", "n_dropped")
    """The attributes that the command's JSON output includes."""

    @property
    @abstractmethod
    def model(self) -> Model:
        """The model that was fitted."""

    @property
    @abstractmethod
    def nobs(self) -> int:
        """The number of rows used."""

    @property
    @abstractmethod
    def n_subjects(self) -> int:
        """The number of subjects with at least one row used."""

    @property
    @abstractmethod
    def n_dropped(self) -> int:
        """The number of rows dropped for a missing value."""

    @abstractmethod
    def table(self, level: float = 0.95) -> pd.DataFrame:
        """Return the estimates and their intervals.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level, at least 0.5 and below 1.

        Returns
        -------
        pandas.DataFrame
            A row per parameter.
        """

    @abstractmethod
    def summary(self, level: float = 0.95) -> Summary:
        """Return a report of the model and its estimates.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level, at least 0.5 and below 1.

        Returns
        -------
        Summary
            A report that prints as text and displays as HTML in a notebook.
        """

    @abstractmethod
    def _describe_estimates(self, confidence_level: float) -> dict[str, Any]:
        """Return `params`, any keys specific to this result type, and `table`, for the command's JSON output."""

    def _to_output(self, confidence_level: float) -> dict[str, Any]:
        """Return the command's JSON output, with DataFrames for its tables."""
        return {
            "kind": self._kind,
            "model": encode_specification(self.model),
            "level": confidence_level,
            **{name: getattr(self, name) for name in self._statistic_names},
            **self._describe_estimates(confidence_level),
        }

    @property
    def _sample_sizes(self) -> tuple[int, int, int]:
        return self.nobs, self.n_subjects, self.n_dropped

    def _summarize(self, confidence_level: float) -> Summary:
        return self.summary(confidence_level)

    def _tabulate(self, names: Sequence[str], confidence_level: float) -> pd.DataFrame:
        return self.table(confidence_level)


@dataclass(frozen=True, repr=False, eq=False)
class OutcomeResult(FitResult):
    """The base of the results for one outcome."""

    _data: OutcomeData

    @property
    def model(self) -> OutcomeModel:
        """The model that was fitted."""
        return self._data.model

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return len(self._panel.rows)

    @property
    def n_subjects(self) -> int:
        """The number of subjects with at least one row used."""
        return len(self._panel.subjects)

    @property
    def n_dropped(self) -> int:
        """The number of rows dropped for a missing value."""
        return self._panel.n_dropped

    @property
    def _panel(self) -> Panel:
        return self._data.panel

    def _get_predictor(self) -> Predictor | None:
        """Return the `Predictor` for the command line, or None if the subclass does not define `predict`."""
        if (predict := getattr(self, "predict", None)) is None:
            return None
        columns = {name: column for name, column in self._panel.columns.items() if name in self.model._covariates}
        return Predictor(predict, columns, self.model.subject, self.model.time)


class OutcomeFit(OutcomeResult, EstimatesMixin):
    """The base of the point estimates for one outcome."""

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """Return the coefficients with their t tests and intervals.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level, at least 0.5 and below 1.

        Returns
        -------
        pandas.DataFrame
            A row per coefficient, with the columns `estimate`, `se`, `dof`, `t`, `p`, `lower` and `upper`.
        """
        return self._build_coefficient_table(level)

    def _build_term_contrasts(self, anova_type: int) -> dict[str, FloatArray]:
        return self._data.term_layout.build_contrasts(anova_type, self._estimates.method.metric)

    def _describe_estimates(self, confidence_level: float) -> dict[str, Any]:
        return {"params": self.params.to_dict(), "table": self.table(confidence_level)}

    def _compute_intervals(self, names: Sequence[str], confidence_level: float) -> dict[str, FloatArray] | None:
        estimates = self._estimates
        if not set(names) <= set(estimates.names):
            return None
        return dict(zip(estimates.names, estimates.compute_intervals(confidence_level), strict=True))
