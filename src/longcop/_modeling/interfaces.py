"""The abstract model, data and simulator that `Simulation`, `Prepared` and the front ends work with."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from longcop._base.aliases import FloatArray
from longcop._base.exceptions import ModelError
from longcop._base.identity import Identifiable
from longcop._base.specification import Specification
from longcop._data.expression import Expression
from longcop._data.frame import Frame, ensure_frame
from longcop._data.panel import Panel
from longcop._modeling.parameters import SpecifiedParameters


class ModelData(Identifiable, ABC):
    """A model's arrays for one frame."""

    @property
    @abstractmethod
    def panels(self) -> list[Panel]:
        """The rows of each outcome."""

    @abstractmethod
    def with_responses(self, responses: Sequence[FloatArray]) -> Self:
        """Return the same design with a response for each outcome, which has a value for each row of the frame."""


class Simulator(ABC):
    """Draws responses at one design, from specified parameters."""

    panel: Panel

    @abstractmethod
    def draw(self, rng: np.random.Generator) -> list[FloatArray]:
        """Return each outcome's response, in the order of `panel`."""


class ModelBase(Specification, ABC):
    """The hooks that every model implements. Subclass `Model`, which adds the public methods."""

    _can_sample: ClassVar[bool] = False
    """Whether the model has a `sample` method."""
    _has_robust_inference: ClassVar[bool] = False
    """Whether its fit has a `robust` method."""

    @property
    @abstractmethod
    def _subject(self) -> str:
        """The column of subject ids."""

    @property
    @abstractmethod
    def _covariates(self) -> list[str]:
        """The columns that the model uses, apart from its responses."""

    @property
    @abstractmethod
    def _responses(self) -> list[Expression]: ...

    @abstractmethod
    def _build_data(self, frame: Frame, has_response: bool = True) -> ModelData:
        """Evaluate the model on `frame`. If `has_response` is False, the response columns are not required."""

    def _make_simulator(self, frame: Frame, parameters: SpecifiedParameters) -> Simulator:
        raise ModelError(f"A {type(self).__name__} cannot be simulated.")

    def _resolve_data(self, data: Any) -> Any:
        """Return the `ModelData` for the `data` argument of `fit` or `sample`, which `Prepared` has built already."""
        return data if isinstance(data, ModelData) else self._build_data(ensure_frame(data))
