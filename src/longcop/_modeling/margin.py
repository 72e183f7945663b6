"""The interfaces that a copula model requires of each outcome's model and fit."""

from abc import abstractmethod
from collections.abc import Hashable
from typing import Any, Self

from longcop._base.aliases import FloatArray, IndexArray
from longcop._base.records import Record
from longcop._data.frame import Frame
from longcop._inference.criteria import InformationCriteria
from longcop._modeling.model import OutcomeModel
from longcop._modeling.normal_simulator import NormalSimulator
from longcop._modeling.outcome_data import OutcomeData, to_frame_order
from longcop._modeling.parameters import SpecifiedParameters
from longcop._modeling.results import OutcomeFit
from longcop._native import core


class Margin(OutcomeFit, InformationCriteria):
    """The base class of the fits that can be a margin of a `CopulaResult`."""

    @property
    @abstractmethod
    def method(self) -> str:
        """The estimation method, `"reml"` or `"ml"`."""

    @abstractmethod
    def _to_core_margin(self, is_innovation: bool, threads: int) -> core.Margin:
        """Return the core's margin, whose rows are those of the panel."""

    @abstractmethod
    def _has_independent_scores(self, is_innovation: bool) -> bool:
        """Return whether a subject's normal scores (innovations, if `is_innovation`) are independent in the model."""

    @abstractmethod
    def _predict_moments(self, frame: Frame, use_history: bool) -> tuple[FloatArray, FloatArray]:
        """Return the mean and standard deviation of a measurement at each row of `frame`.

        If `use_history`, they are conditional on the subject's earlier visits.
        """

    @abstractmethod
    def _refit(self, method: str) -> Self: ...

    @abstractmethod
    def _to_record(self, used_rows: IndexArray | None = None) -> Record:
        """Return the record to save, with the index labels of the frame rows `used_rows`, by default this margin's."""

    def _get_fixed_effects_key(self) -> set[Hashable]:
        """Return a value that is equal for two fits whose restricted likelihoods are comparable."""
        data = self._data
        columns = [column.tobytes() for column in to_frame_order(data, data.fixed.values).T]
        return {*columns, ("offset", to_frame_order(data, data.offset).tobytes())}


class MarginModel(OutcomeModel):
    """The base of the models that can be a margin of a `CopulaModel`."""

    @abstractmethod
    def _build_data(self, frame: Frame, has_response: bool = True) -> OutcomeData: ...

    @abstractmethod
    def _fit_data(self, data: Any, method: str, threads: int) -> Margin:
        """Fit to the result of `_build_data`."""

    @abstractmethod
    def _make_simulator(self, frame: Frame, parameters: SpecifiedParameters) -> NormalSimulator: ...
