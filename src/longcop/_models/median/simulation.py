"""Simulation of a median model's outcome at a fixed design."""

from collections.abc import Callable

import numpy as np
from scipy import special, stats

from longcop._base.aliases import FloatArray
from longcop._base.exceptions import ModelError
from longcop._base.messages import Option
from longcop._data.formula import list_term_columns
from longcop._data.frame import Frame
from longcop._data.panel import Panel
from longcop._modeling.covariance import CovarianceData
from longcop._modeling.interfaces import Simulator
from longcop._modeling.normal_simulator import build_simulation_data
from longcop._modeling.parameters import SpecifiedParameters
from longcop._modeling.residual_simulator import ResidualSimulator
from longcop._models.median.data import MedianModelData
from longcop._models.median.error_model import ErrorModel
from longcop._models.median.spec import MedianModelSpec
from longcop._models.median.trend import Spline
from longcop.priors import DirichletProcess
from longcop.serial import resolve_structure

NORMAL_QUARTILES = special.ndtri([0.25, 0.75])


class MedianSimulator(Simulator):
    """Draws the response of a median model from specified parameters."""

    def __init__(self, model: MedianModelSpec, frame: Frame, parameters: SpecifiedParameters) -> None:
        error_columns = [*list_term_columns(model._scale_terms), model.by]
        data = build_simulation_data(MedianModelData, model, frame, error_columns, parameters)
        self.panel = panel = data.panel
        terms, offset, errors = data.fixed, data.offset, ErrorModel(data, DirichletProcess())
        with panel.annotate_row_errors():
            scale = errors.scale
        parameters.check_transform_state(data.state)  # Evaluating the scale's terms has extended the state.
        data = data.with_trend(model.trend and Spline(1, 0))
        # A column that happens to be constant in this design keeps its specified coefficient.
        linear_columns = [
            j for j, name in enumerate(terms.names) if j in data.linear_columns or name in parameters.requested
        ]
        self.median = (
            terms.values[:, linear_columns] @ parameters.get_numbers([terms.names[j] for j in linear_columns]) + offset
        )
        if model.trend:
            trend = parameters.get("trend")
            if not callable(trend) or np.shape(values := trend(panel.time)) not in ((), panel.time.shape):
                raise ModelError(
                    t"Specify 'trend' as a function of an array of times, or give the model {Option('trend', None)}."
                )
            self.median += values
        scale_names = [f"scale[{name}]" for name in scale]
        self.scales = np.exp(
            (scale - scale.mean()).to_numpy(float) @ parameters.get_numbers(scale_names, dict.fromkeys(scale_names, 0))
        )
        has_outliers = model.outliers and "outlier share" in parameters
        self.outlier_probability, self.outlier_ratio = map(
            float, parameters.get_numbers(["outlier share", "outlier ratio"]) if has_outliers else [0, 1]
        )
        if not (0 <= self.outlier_probability <= 1 and self.outlier_ratio > 0):
            raise ModelError("'outlier share' must be a probability, and 'outlier ratio' positive.")
        self.groups = []
        for group_index, (level, structure) in enumerate(zip(errors.levels, errors.correlations, strict=True)):
            rows, suffix = np.flatnonzero(errors.groups == group_index), f"[{level}]" if model.by else ""
            score_simulator = _make_score_simulator(model, structure, parameters, suffix, panel.take(rows))
            self.groups.append((rows, score_simulator, _make_error_transform(parameters, suffix)))

    def draw(self, rng: np.random.Generator) -> list[FloatArray]:
        errors = np.empty(len(self.median))
        for rows, score_simulator, from_scores in self.groups:
            errors[rows] = from_scores(score_simulator.draw(rng))
        scale_factors = np.where(
            rng.uniform(size=len(self.panel.subjects)) < self.outlier_probability, self.outlier_ratio, 1
        )
        return [self.median + errors * self.scales * np.repeat(scale_factors, np.diff(self.panel.offsets))]


def _make_score_simulator(
    model: MedianModelSpec, structure: str, parameters: SpecifiedParameters, suffix: str, panel: Panel
) -> ResidualSimulator:
    """Return a simulator of one group's normal scores, which have a variance of 1."""
    uses_time, values = structure in ("exponential", "ar1"), {"var(residual)": 1.0}
    if structure != "independent":
        name = "range" if structure == "exponential" else "rho"
        values[name] = parameters.get_numbers([name + suffix])[0]
    if has_nugget := uses_time and model.nugget:
        (nugget_fraction,) = parameters.get_numbers([f"nugget{suffix}"])
        if not 0 <= nugget_fraction < 1:
            raise ModelError(
                f"nugget{suffix} is a fraction of the variance, from 0 to below 1, not {nugget_fraction:g}."
            )
        values |= {"var(residual)": 1 - nugget_fraction, "var(nugget)": nugget_fraction}
    covariance = CovarianceData.from_structure(panel, resolve_structure(structure), has_nugget)
    return ResidualSimulator(covariance, SpecifiedParameters(values))


def _make_error_transform(parameters: SpecifiedParameters, suffix: str) -> Callable[[FloatArray], FloatArray]:
    """Return the function that maps normal scores to errors with median 0, for the group labelled `suffix`."""
    if (distribution := parameters.get(f"errors{suffix}")) is None:
        iqr, ratio = parameters.get_numbers([f"iqr{suffix}", f"quartile ratio{suffix}"])
        if not min(iqr, ratio) > 0:
            raise ModelError("'iqr' and 'quartile ratio' must be positive.")
        parameters.record_truth({f"gamma{suffix}": np.sqrt(ratio)})
        signed_scales = np.array([-1, ratio]) * iqr / (1 + ratio) / np.log(2)
        return lambda z: -(np.log(2) + special.log_ndtr(-np.abs(z))) * signed_scales[(z > 0).astype(np.intp)]
    if not isinstance(getattr(distribution, "dist", None), stats.rv_continuous):
        raise ModelError(f"'errors{suffix}' must be continuous and frozen, such as scipy.stats.lognorm(1).")
    median = distribution.ppf(0.5)

    def from_scores(z: FloatArray) -> FloatArray:
        tail_probability = special.ndtr(-np.abs(z))
        return np.asarray(
            np.where(z < 0, distribution.ppf(tail_probability), distribution.isf(tail_probability)) - median
        )

    lower, upper = from_scores(NORMAL_QUARTILES)
    parameters.record_truth({f"iqr{suffix}": upper - lower, f"quartile ratio{suffix}": -upper / lower})
    return from_scores
