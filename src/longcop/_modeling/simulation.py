"""A generator of data sets from a model, a design and specified parameters."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from longcop._base.aliases import FloatArray
from longcop._base.exceptions import DataError, ModelError
from longcop._base.identity import Identifiable
from longcop._base.seeds import Seed, make_rng
from longcop._data.frame import Frame, check_finite
from longcop._data.panel import annotate_row_errors
from longcop._data.response import invert_response
from longcop._modeling.interfaces import ModelBase, Simulator
from longcop._modeling.parameters import SpecifiedParameters

MAX_TRIAL_DESIGNS = 30


class Simulation(Identifiable):
    """A generator of data sets, as `Model.simulation` returns it. Calling it with a seed returns a frame.

    Parameters
    ----------
    model : Model
        The model to simulate from.
    design : DataFrame or callable
        As for `Model.simulation`.
    parameters : mapping
        As for `Model.simulation`.
    """

    def __init__(self, model: ModelBase, design: Any, parameters: Mapping[str, Any]) -> None:
        if not isinstance(parameters, Mapping | pd.Series):
            raise ModelError(f"parameters must map names to values, not be a {type(parameters).__name__}.")
        self.model = model
        self._design = design if callable(design) else _to_pandas(design).copy()
        self._parameters = SpecifiedParameters({str(name): value for name, value in parameters.items()})
        if callable(design):
            self._validate_random_design(design)
        else:
            # Building the simulator validates the design and the parameters.
            self._fixed_design_simulator  # noqa: B018
        self._parameters.check_all_used()
        self._truth = dict(self._parameters.truth)

    @property
    def truth(self) -> dict[str, float]:
        """The specified parameter values and the quantities derived from them, by the names that fits use."""
        return dict(self._truth)

    def __call__(self, seed: Seed = None) -> pd.DataFrame:
        """Draw a data set.

        Parameters
        ----------
        seed : int or numpy.random.Generator, optional
            The source of random numbers. Equal seeds give equal results.

        Returns
        -------
        pandas.DataFrame
            The design, with a column for each simulated response. If the formula takes a logarithm of the response or
            changes its units, that transformation is inverted.
        """
        rng = make_rng(seed)
        design = _to_pandas(self._design(rng)) if callable(self._design) else self._design
        simulator = self._build_simulator(design) if callable(self._design) else self._fixed_design_simulator
        values = self._draw_responses(simulator, rng)
        frame = design.copy()
        for response, response_values in zip(self.model._responses, values, strict=True):
            name, column = invert_response(response, response_values)
            frame[name] = column
        frame.attrs["simulated"] = True
        return frame

    def response(self, seed: Seed = None) -> FloatArray:
        """Draw only the response, in the form that `Prepared.fit` takes.

        Parameters
        ----------
        seed : int or numpy.random.Generator, optional
            The source of random numbers. Equal seeds give equal results.

        Returns
        -------
        numpy.ndarray
            The response on the scale of the formula's left side, with shape (rows,), or (2, rows) for two outcomes.

        Raises
        ------
        ModelError
            If the design is a function and not a frame.
        """
        if callable(self._design):
            raise ModelError("This simulation draws a new design each time, so call it for the whole frame.")
        values = self._draw_responses(self._fixed_design_simulator, make_rng(seed))
        return values[0] if len(values) == 1 else values

    def _validate_random_design(self, design: Callable[[np.random.Generator], Any]) -> None:
        """Build simulators for trial frames from `design`, until two have succeeded and every parameter is used.

        Two frames show whether a transform's state differs between them. A rare factor level can need more.
        """
        errors = []
        for seed in range(MAX_TRIAL_DESIGNS):
            try:
                self._build_simulator(_to_pandas(design(np.random.default_rng(seed))))
            except DataError as error:
                errors.append(error)
            if seed > len(errors) and not self._parameters.unused_names:
                return
        if len(errors) == MAX_TRIAL_DESIGNS:
            raise errors[0]

    @cached_property
    def _fixed_design_simulator(self) -> Simulator:
        return self._build_simulator(self._design)

    def _build_simulator(self, design: pd.DataFrame) -> Simulator:
        with annotate_row_errors(lambda row: f"Row {design.index[row]} of the design"):
            return self.model._make_simulator(Frame(design), self._parameters)

    def _draw_responses(self, simulator: Simulator, rng: np.random.Generator) -> FloatArray:
        values = np.empty((len(responses := simulator.draw(rng)), len(simulator.panel.rows)))
        for row, response in zip(values, responses, strict=True):
            if not np.isfinite(response).all():
                with simulator.panel.annotate_row_errors():
                    check_finite(response, "The simulated response")
            row[simulator.panel.rows] = response
        return values

    def _get_identity(self) -> dict[str, Any]:
        return {"model": self.model, "design": self._design, "parameters": self._parameters.values}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_fixed_design_simulator"}

    def __repr__(self) -> str:
        return f"<Simulation: {self.model!r}>"


def _to_pandas(design: Any) -> pd.DataFrame:
    if isinstance(design, pd.DataFrame):
        return design
    frame = Frame(design)
    return pd.DataFrame({name: frame[name].values for name in design.columns})
