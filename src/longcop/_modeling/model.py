"""The base classes of the models, and the registry of their names."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from longcop._base.exceptions import ModelError
from longcop._base.registry import Registry
from longcop._base.specification import construct_from_arguments, to_arguments
from longcop._data.expression import Expression
from longcop._data.formula import Format1Text, parse_formula
from longcop._data.frame import Frame
from longcop._modeling.interfaces import ModelBase
from longcop._modeling.prepared import Prepared
from longcop._modeling.simulation import Simulation

MODEL_CLASSES: Registry[type[Model]] = Registry()

type ModelDecoder = Callable[[Any, str], Model]
"""Takes a JSON object, and the name of the model that it specifies unless it has the key `model`."""


class Model(ModelBase):
    """The base of every model."""

    _name: ClassVar[str]
    """The value of `model` in a JSON specification. A class registers it as `class C(Model, name=...)`."""
    _command: ClassVar[str]
    """The subcommand that fits the model, by default its name."""
    _formula_fields: ClassVar[tuple[str, ...]] = ("formula",)
    """The fields that hold formulas, whose meaning depends on the saved format."""

    def __init_subclass__(cls, name: str | None = None, command: str | None = None) -> None:
        super().__init_subclass__()
        if name is not None:
            cls._name, cls._command = name, command or name
            MODEL_CLASSES.register(name, cls)

    def simulation(
        self, design: Any | Callable[[np.random.Generator], Any], parameters: Mapping[str, Any]
    ) -> Simulation:
        """Create a generator of data sets from this model, at specified parameter values.

        Parameters
        ----------
        design : DataFrame or callable
            A frame of the subjects, times and predictors, without missing values. Alternatively, a function such as a
            `Schedule`, which takes a random generator and returns a new frame for each data set.
        parameters : mapping of str to float
            The parameter values, by the names in a fit's `table()`. A median model also takes a function as `trend` and
            a distribution as `errors`.

        Returns
        -------
        Simulation
            A callable that takes a seed and returns a data set.

        Raises
        ------
        ModelError
            If a parameter is missing or unknown.

        Examples
        --------
        >>> import longcop as lc
        >>> parameters = {"Intercept": 5, "t": -0.5, "var(Intercept)": 1, "var(residual)": 2}
        >>> simulation = lc.MixedModel("y ~ t + (1 | id)").simulation(lc.Schedule(10, [0, 1, 2]), parameters)
        >>> frame = simulation(seed=1)
        >>> len(frame), list(frame.columns)
        (30, ['id', 'visit', 't', 'y'])
        """
        return Simulation(self, design, parameters)

    def prepare(self, design: Any) -> Prepared:
        """Evaluate the formula on a design once, in order to fit many responses to it.

        Parameters
        ----------
        design : DataFrame
            The subjects, times and predictors. It needs no response column.

        Returns
        -------
        Prepared
            An object whose `fit` and `sample` take a response in place of a frame.
        """
        frame = Frame(design)
        data = self._build_data(frame, has_response=False)
        keys = {name: np.array(frame[name].values) for name in (self._subject, data.panels[0].time_name) if name}
        return Prepared(self, data, keys)

    @classmethod
    def _decode_arguments(cls, arguments: dict[str, Any], decode_model: ModelDecoder) -> dict[str, Any]:
        """Convert the JSON values that stand for objects to the constructor's arguments."""
        return arguments

    def _get_tag(self) -> dict[str, str]:
        return {"model": self._name}


@dataclass(frozen=True, init=False)
class OutcomeModel(Model):
    """The base of the models for one outcome."""

    formula: str
    subject: str
    time: str | None

    @property
    def _subject(self) -> str:
        return self.subject

    @property
    def _covariates(self) -> list[str]:
        return [*filter(None, [self.subject, self.time, *parse_formula(self.formula).variables])]

    @property
    def _responses(self) -> list[Expression]:
        return [parse_formula(self.formula).response]


def decode_model(value: Any, default_name: str | None = None, *, is_format_1: bool = False) -> Model:
    """Return the model that a JSON object specifies. Its key `model` overrides `default_name`."""
    arguments = to_arguments("A model", value)
    if (cls := MODEL_CLASSES.find_class(name := arguments.pop("model", default_name))) is None:
        raise ModelError(f"model must be one of {', '.join(map(repr, MODEL_CLASSES.list_names()))}, not {name!r}.")
    if is_format_1:
        arguments |= {key: Format1Text(arguments[key]) for key in cls._formula_fields if key in arguments}
    arguments = cls._decode_arguments(arguments, partial(decode_model, is_format_1=is_format_1))
    return construct_from_arguments(cls, f"A {name} model", arguments)
