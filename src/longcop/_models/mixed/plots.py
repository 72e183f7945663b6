"""The hooks through which reports and `longcop.plot.variogram` draw a mixed model."""

from collections.abc import Iterator
from functools import partial

from longcop._base.exceptions import ModelError
from longcop._base.result import Result
from longcop._modeling.canvas import PlotEntry
from longcop._modeling.posterior_plots import list_trace_plots
from longcop._modeling.variogram import VariogramData, list_row_pairs, variogram
from longcop._models.mixed.diagnostic_plots import qq, residuals
from longcop._models.mixed.plot_data import get_plot_data
from longcop._models.mixed.posterior import MixedPosterior
from longcop._models.mixed.result import MixedResult
from longcop._models.mixed.trajectory_plots import profiles


def list_plots(result: Result, confidence_level: float) -> Iterator[PlotEntry]:
    if isinstance(result, MixedPosterior):
        yield from list_trace_plots(result)
    if not isinstance(result, MixedResult):
        return
    name = result._data.response
    yield f"Residuals of {name} against its fitted values", partial(residuals, result)
    yield f"Residuals of {name} against the normal distribution", partial(qq, result)
    if result.model.time:
        yield f"The subjects' paths of {name}", partial(profiles, result)
        yield f"Variogram of {name}, with the model's", partial(variogram, result)


def compute_variogram(fit: MixedResult, group: object) -> VariogramData:
    data = get_plot_data(fit, requires_time=True)
    if group is not None:
        raise ModelError("Only a median model's variogram takes a group.")
    earlier_rows, later_rows = list_row_pairs(data.panel.offsets)
    marginal_residuals = fit._compute_residuals("marginal")
    variances = data.design.compute_marginal_sds(fit._fit) ** 2
    covariances = data.design.compute_pair_covariances(fit._fit, earlier_rows, later_rows)
    expected = (variances[earlier_rows] + variances[later_rows]) / 2 - covariances
    lags = data.panel.time[later_rows] - data.panel.time[earlier_rows]
    observed = (marginal_residuals[later_rows] - marginal_residuals[earlier_rows]) ** 2 / 2
    return VariogramData(
        data.panel, data.response, lags, observed, expected, (marginal_residuals.var(), variances.mean())
    )
