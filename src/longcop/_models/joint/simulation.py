"""Simulation of two outcomes joined by a copula, at a fixed design."""

import numpy as np

from longcop._base.aliases import FloatArray
from longcop._base.exceptions import ModelError
from longcop._base.seeds import draw_core_seed
from longcop._data.design_matrix import build_design_matrix
from longcop._data.expression import FormulaState
from longcop._data.frame import Frame
from longcop._data.panel import Panel
from longcop._modeling.interfaces import Simulator
from longcop._modeling.parameters import SpecifiedParameters
from longcop._models.joint.dependence import DependenceDesign, parse_dependence
from longcop._models.joint.measures import MEASURES
from longcop._models.joint.spec import CopulaModelSpec
from longcop._native import core
from longcop.copulas import FAMILIES


class JointSimulator(Simulator):
    """Draws both outcomes of a copula model from specified parameters."""

    def __init__(self, model: CopulaModelSpec, frame: Frame, parameters: SpecifiedParameters) -> None:
        if model.copula == "auto":
            raise ModelError("To simulate, name the copula's family in place of 'auto'.")
        self.margins = [
            margin._make_simulator(frame, parameters.with_prefix(margin._responses[0].text))
            for margin in model._margins
        ]
        self.panel = self.margins[0].panel
        df = model.df or (parameters.get_numbers(["df"])[0] if model.copula == "t" else None)
        kernel = core.Copula(model.copula, model.rotation, df)
        row_thetas = _compute_thetas(model, kernel, df, frame, self.panel, parameters)
        thetas, counts = np.unique(row_thetas, return_counts=True)
        kernel.check_theta(thetas)
        paired_rows = np.argsort(row_thetas, kind="stable")
        self.core_simulator = core.JointSimulator.from_margin_simulators(
            [margin.residuals.to_core_margin(model.scores == "innovation") for margin in self.margins],
            [paired_rows] * len(self.margins),
            np.append(0, counts.cumsum()),
            kernel,
            thetas,
        )

    def draw(self, rng: np.random.Generator) -> list[FloatArray]:
        residuals = self.core_simulator.draw_responses(draw_core_seed(rng))
        return [margin.mean + values for margin, values in zip(self.margins, residuals, strict=True)]


def _compute_thetas(
    model: CopulaModelSpec,
    kernel: core.Copula,
    df: float | None,
    frame: Frame,
    panel: Panel,
    parameters: SpecifiedParameters,
) -> FloatArray:
    """Return each row's theta, from the dependence's coefficients if specified, or from each level's tau or theta."""
    terms, row_count = parse_dependence(model.dependence), len(panel.rows)
    dependence_parameters = parameters.with_prefix("dependence")
    column_names = [*factor.columns for term in terms for factor in term]
    columns = {name: column.take(panel.rows) for name, column in frame.require_complete(column_names).items()}
    with panel.annotate_row_errors():
        if any(name.startswith(dependence_parameters.prefix) for name in parameters.values):
            matrix = build_design_matrix(terms, columns, row_count, state := FormulaState())
            dependence_parameters.check_transform_state(state)
            return kernel.theta_from_link(matrix.values @ dependence_parameters.get_numbers(matrix.names))
        design, order = DependenceDesign.from_columns(model.dependence, columns, row_count)
    if not design.is_saturated:
        # This raises the error that names the missing coefficients.
        dependence_parameters.get_numbers(design.matrix.names)
    measure = "theta" if f"theta{design.suffixes[0]}" in parameters else "tau"
    values = parameters.get_numbers([measure + suffix for suffix in design.suffixes])
    copula = FAMILIES[model.copula]._from_parameters(
        values if measure == "theta" else kernel.theta_from_tau(values), model.rotation, df
    )
    for name in MEASURES if f"spearman{design.suffixes[0]}" not in parameters.truth else []:
        parameters.record_truth(
            {name + suffix: value for suffix, value in zip(design.suffixes, getattr(copula, name), strict=True)}
        )
    theta = np.empty(row_count)
    theta[slice(None) if order is None else order] = np.repeat(copula.theta, np.diff(design.offsets))
    return theta
