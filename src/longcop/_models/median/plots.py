"""Plots of a median model."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from longcop._base.exceptions import ModelError
from longcop._data.formula import list_term_columns
from longcop._data.frame import Column, Frame
from longcop._modeling.canvas import (
    DATA_COLOR,
    MODEL_COLOR,
    PlotEntry,
    escape_math,
    format_time_label,
    prepare_axes,
    select_evenly,
)
from longcop._modeling.posterior_plots import list_trace_plots
from longcop._modeling.variogram import VariogramData, list_row_pairs, variogram
from longcop._models.median.data import MedianModelData
from longcop._models.median.posterior import MedianPosterior
from longcop._models.median.result import MedianResult

MAX_POINTS = 5000
MAX_GROUPS = 10
GRID_SIZE = 100
MAX_DISTINCT_TIMES = 12
"""With at most this many distinct times, `quartiles` evaluates its curves at those times instead of on a grid."""
RIGHT_SKEWED_QUANTILES, LEFT_SKEWED_QUANTILES = (0.005, 0.97), (0.03, 0.995)
"""The quantiles of the residuals that set a histogram's range, which truncates the longer tail more."""
MIN_BIN_EDGES, MAX_BIN_EDGES = 10, 80
VARIOGRAM_DRAW_COUNT = 20


def quartiles(posterior: MedianPosterior, by: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Plot the three predictive quartiles of a new subject against time, over the data.

    Other predictors are fixed at their median or most frequent value, and the data points are adjusted to those values.

    Parameters
    ----------
    posterior : MedianPosterior
        The result of `MedianModel.sample`.
    by : str, optional
        A column of the model with at most 10 levels, each of which gets a colour. By default, it is the model's `by`.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that holds the plot.
    """
    data = _validate_posterior(posterior)._data
    model, columns = data.model, data.panel.columns
    by = by or model.by
    if by is not None and (by not in columns or len(columns[by].labels.levels) > MAX_GROUPS):
        raise ModelError(f"by must be a column of the model with at most {MAX_GROUPS} levels, not {by!r}.")
    ax = prepare_axes(ax, format_time_label(data), data.response)
    codes = columns[by].labels.codes if by else np.zeros(posterior.nobs, np.intp)
    predictor_names = {*data.formula.predictors, *list_term_columns(model._scale_terms), *filter(None, [model.by])} - {
        model.time
    }
    residuals = posterior._scaled_residuals
    for code in range(codes.max() + 1):
        rows, colour = np.flatnonzero(codes == code), f"C{code}" if by else MODEL_COLOR
        plotted_rows, times = rows[select_evenly(len(rows), MAX_POINTS)], data.panel.time[rows]
        grid = np.unique(times)
        if len(grid) > MAX_DISTINCT_TIMES:
            grid = np.linspace(times.min(), times.max(), GRID_SIZE)
        grid_size, times = len(grid), np.append(grid, data.panel.time[plotted_rows])
        typical_values = {name: _repeat_typical_value(columns[name].take(rows), len(times)) for name in predictor_names}
        new_rows = pd.DataFrame(typical_values | {model.time: columns[model.time].from_numbers(times)})
        visit_frame = Frame(new_rows[grid_size:], fitted_columns=columns)
        medians = data.evaluate_new_x(visit_frame) @ posterior._coefficients.mean(axis=1)
        medians += data.compute_new_offset(visit_frame)
        scale_factors = posterior._compute_scale_factors(posterior._errors.evaluate_new_scale(visit_frame))
        adjusted_responses = medians + residuals[plotted_rows] * scale_factors
        ax.scatter(times[grid_size:], adjusted_responses, 6, colour if by else DATA_COLOR, alpha=0.3, linewidths=0)
        curves = posterior.predict(new_rows[:grid_size], population=True)
        label = escape_math(f"{by} = {columns[by].labels.levels[code]}") if by else "Median, with quartiles"
        ax.plot(times[:grid_size], curves[0.5], color=colour, linewidth=2, label=label)
        ax.plot(times[:grid_size], curves[[0.25, 0.75]], "--", color=colour)
    ax.legend(edgecolor="none")
    return ax


def trend(fit: MedianPosterior | MedianResult, *, level: float = 0.95, ax: Axes | None = None) -> Axes:
    """Plot the trend against time, with its pointwise interval and its knots.

    Parameters
    ----------
    fit : MedianPosterior or MedianResult
        The result of `MedianModel.sample` or `MedianModel.fit`.
    level : float, default 0.95
        The confidence level or posterior probability of the interval, at least 0.5 and below 1.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that holds the plot.

    Raises
    ------
    ModelError
        If the model has no trend.
    """
    data: MedianModelData = (fit if isinstance(fit, MedianResult) else _validate_posterior(fit))._data
    times = np.linspace(data.panel.time.min(), data.panel.time.max(), 2 * GRID_SIZE)
    curve = fit.trend(data.panel.columns[data.model.time].from_numbers(times), level)
    ax = prepare_axes(ax, format_time_label(data), f"Trend in {data.response}")
    ax.fill_between(
        times,
        curve["lower"],
        curve["upper"],
        color=MODEL_COLOR,
        alpha=0.2,
        linewidth=0,
        label=f"{100 * level:g}% interval",
    )
    ax.plot(times, curve["estimate"], color=MODEL_COLOR, label="Estimate")
    if data.basis and len(knots := data.basis.edges[1:-1]):
        ax.plot(knots, 0.02 + 0 * knots, "|", color=DATA_COLOR, transform=ax.get_xaxis_transform(), label="Knots")
    ax.legend(edgecolor="none")
    return ax


def error_density(
    posterior: MedianPosterior, group: object = None, *, level: float = 0.95, ax: Axes | None = None
) -> Axes:
    """Plot the fitted error density of one group over a histogram of its residuals.

    The residuals are rescaled to the error scale at the means of the terms of `scale`.

    Parameters
    ----------
    posterior : MedianPosterior
        The result of `MedianModel.sample`.
    group : object, optional
        A level of the model's `by` column. It is required if the model has one, and must otherwise be None.
    level : float, default 0.95
        The posterior probability of the intervals, at least 0.5 and below 1.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that holds the plot.
    """
    errors = _validate_posterior(posterior)._errors
    residuals = posterior._scaled_residuals[errors.groups == errors.find_group_index(group)]
    low, high = np.quantile(residuals, RIGHT_SKEWED_QUANTILES if np.mean(residuals) > 0 else LEFT_SKEWED_QUANTILES)
    padding, edge_count = (high - low) / 10, int(np.clip(2 * len(residuals) ** 0.4, MIN_BIN_EDGES, MAX_BIN_EDGES))
    edges = np.linspace(low - padding, high + padding, edge_count)
    fitted = posterior.error_density(np.linspace(edges[0], edges[-1], 4 * GRID_SIZE), group, level)

    ax = prepare_axes(ax, f"Error in {errors.data.response}", "Density")
    histogram_densities = np.histogram(residuals, edges)[0] / (len(residuals) * np.diff(edges))
    ax.stairs(histogram_densities, edges, fill=True, color=DATA_COLOR, alpha=0.25, label="Residuals")
    ax.fill_between(
        fitted.index,
        fitted["lower"],
        fitted["upper"],
        color=MODEL_COLOR,
        alpha=0.25,
        linewidth=0,
        label=f"{100 * level:g}% interval",
    )
    ax.plot(fitted.index, fitted["estimate"], color=MODEL_COLOR, label="Fitted")
    ax.legend(edgecolor="none")
    return ax


def _validate_posterior(posterior: MedianPosterior) -> MedianPosterior:
    if not isinstance(posterior, MedianPosterior):
        raise ModelError(f"This plot takes the result of MedianModel.sample, not a {type(posterior).__name__}.")
    return posterior


def _repeat_typical_value(column: Column, count: int) -> object:
    """Return `count` copies of the upper median of a numeric `column`, or of the mode of any other."""
    row = (
        np.argsort(column.to_numbers())[len(column.values) // 2]
        if column.is_numeric
        else np.argmax(column.labels.codes == np.bincount(column.labels.codes).argmax())
    )
    return column.values.take(np.full(count, row))


def list_plots(result: MedianResult | MedianPosterior, confidence_level: float) -> Iterator[PlotEntry]:
    """Yield the caption and the plotting function of each plot in the report of `result`."""
    if result.spline:
        yield "The trend, with its interval", partial(trend, result, level=confidence_level)
    if not isinstance(result, MedianPosterior):
        return
    yield "Predictive quartiles over the data", partial(quartiles, result)
    for group in result._errors.levels.tolist() if result.model.by else [None]:
        group_clause = "" if group is None else f", where {result.model.by} is {group}"
        yield (
            f"The errors' density over the residuals{group_clause}",
            partial(error_density, result, group, level=confidence_level),
        )
        yield f"Variogram of the normal scores{group_clause}", partial(variogram, result, group=group)
    yield from list_trace_plots(result)


def compute_variogram(posterior: MedianPosterior, group: object) -> VariogramData:
    """Return the observed and fitted semivariances of the normal scores of `group`, averaged over posterior draws."""
    errors, panel = _validate_posterior(posterior)._errors, posterior._panel
    states = posterior._to_core_states(posterior._get_default_draws(VARIOGRAM_DRAW_COUNT))
    group_index = errors.find_group_index(group)
    rows = np.flatnonzero(errors.groups == group_index)
    earlier_rows, later_rows = (
        rows[indices] for indices in list_row_pairs(np.unique(np.searchsorted(rows, panel.offsets)))
    )
    scores = errors.design.compute_normal_scores(states, posterior._threads)
    lags = panel.time[later_rows] - panel.time[earlier_rows]
    observed = sum((draw[later_rows] - draw[earlier_rows]) ** 2 for draw in scores.T) / (2 * scores.shape[1])
    expected = 1 - errors.design.compute_mean_correlations(states, group_index, lags)
    return VariogramData(panel, "normal scores", lags, np.asarray(observed), expected, (scores[rows].var(), 1))
