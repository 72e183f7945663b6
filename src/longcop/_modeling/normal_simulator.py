"""The simulator of a normal outcome, and the data preparation that all simulators share."""

from collections.abc import Iterable

import numpy as np

from longcop._base.aliases import FloatArray
from longcop._data.formula import parse_formula
from longcop._data.frame import Frame
from longcop._data.panel import Panel
from longcop._modeling.interfaces import Simulator
from longcop._modeling.model import OutcomeModel
from longcop._modeling.outcome_data import OutcomeData
from longcop._modeling.parameters import SpecifiedParameters
from longcop._modeling.residual_simulator import ResidualSimulator


class NormalSimulator(Simulator):
    def __init__(self, mean: FloatArray, residuals: ResidualSimulator) -> None:
        self.panel, self.mean, self.residuals = residuals.panel, mean, residuals

    def draw(self, rng: np.random.Generator) -> list[FloatArray]:
        return [self.mean + self.residuals.draw(rng)]


def build_complete_panel(frame: Frame, column_names: list[str], subject: str, time: str | None) -> Panel:
    frame.require_complete([subject, *filter(None, [time]), *column_names])
    return Panel.from_frame(frame, column_names, subject, time)


def build_simulation_data[Data: OutcomeData](
    data_type: type[Data],
    model: OutcomeModel,
    frame: Frame,
    other_columns: Iterable[str | None],
    parameters: SpecifiedParameters,
) -> Data:
    """Return the model's data with no response, at a design that must have no missing value."""
    column_names = [*parse_formula(model.formula).predictors, *filter(None, other_columns)]
    panel = build_complete_panel(frame, column_names, model.subject, model.time)
    with panel.annotate_row_errors():
        data = data_type.from_panel(model, panel, np.empty(0))
    parameters.check_transform_state(data.state)
    return data
