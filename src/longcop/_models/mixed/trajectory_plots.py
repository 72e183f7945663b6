"""Plots of the observed and predicted response against time."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from longcop._base.aliases import FloatArray
from longcop._base.seeds import Seed
from longcop._base.validation import compute_tail_probability, validate_integer
from longcop._data.frame import Frame
from longcop._data.prediction_data import annotate_new_row_errors
from longcop._modeling.canvas import (
    DATA_COLOR,
    MODEL_COLOR,
    assign_bins,
    compute_bin_means,
    format_time_label,
    prepare_axes,
    select_evenly,
)
from longcop._models.mixed.data import MixedModelData
from longcop._models.mixed.plot_data import get_plot_data
from longcop._models.mixed.posterior import MixedPosterior
from longcop._models.mixed.result import MixedResult
from longcop._models.mixed.timeline import build_default_rows

MAX_SUBJECTS = 1_000_000
MAX_LINES = 1000
TIME_BIN_COUNT = 12


def profiles(fit: MixedResult, *, subjects: int = 200, ax: Axes | None = None) -> Axes:
    """Plot the subjects' trajectories, with the observed mean and the fitted population mean.

    Both means are over all rows observed at each time, so outcome-dependent dropout makes them differ.

    Parameters
    ----------
    fit : MixedResult
        A fit whose model has a time column.
    subjects : int, default 200
        The maximum number of trajectories to draw.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    data = get_plot_data(fit, requires_time=True)
    time, offsets = data.panel.time, data.panel.offsets
    subject_indices = select_evenly(fit.n_subjects, validate_integer("subjects", subjects, 1, MAX_SUBJECTS))
    ax = prepare_axes(ax, format_time_label(data), data.response)
    lines = [
        np.column_stack([time[rows], data.y[rows]])
        for rows in map(slice, offsets[subject_indices], offsets[subject_indices + 1], strict=True)
    ]
    label = "Subjects" if len(lines) == fit.n_subjects else f"{len(lines):,} of {fit.n_subjects:,} subjects"
    ax.add_collection(LineCollection(lines, color=DATA_COLOR, linewidth=0.6, alpha=0.3, label=label))
    bins = assign_bins(time, TIME_BIN_COUNT)
    centres = compute_bin_means(bins, time)
    ax.plot(
        centres, compute_bin_means(bins, data.y), "o-", color="black", linewidth=2, markersize=4, label="Observed mean"
    )
    fitted = compute_bin_means(bins, data.fixed.values @ fit._fit["beta"] + data.offset)
    ax.plot(centres, fitted, "--", color=MODEL_COLOR, linewidth=2, label="Fitted population mean")
    ax.autoscale_view()
    ax.legend(edgecolor="none")
    return ax


def forecast(
    fit: MixedResult, subject: object, new: Any = None, *, level: float = 0.95, ax: Axes | None = None
) -> Axes:
    """Plot one subject's visits and predicted trajectory, with confidence and prediction intervals.

    The population mean is drawn for comparison.

    Parameters
    ----------
    fit : MixedResult
        A fit whose model has a time column.
    subject : object
        The id of a subject in the fitted data.
    new : DataFrame, optional
        The rows to predict at. By default, they extend from the subject's first visit to a third of the data's time
        range after the last. If a predictor is a function of time, as a visit factor is, they are at the fitted times.
        Every other predictor must be constant within the subject, and is fixed at that value.
    level : float, default 0.95
        The confidence level, at least 0.5 and below 1.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    DataError
        If `new` is None and a predictor varies within the subject without being a function of time.
    """
    data = get_plot_data(fit, requires_time=True)
    rows, frame, time, title = _build_prediction_rows(data, subject, new)
    confidence_band = fit.predict(frame, interval="confidence", level=level)
    prediction_band = fit.predict(frame, interval="prediction", level=level)

    ax = prepare_axes(ax, format_time_label(data), data.response)
    bands = [(prediction_band, 0.15, "new measurement"), (confidence_band, 0.25, "underlying value")]
    for band, alpha, name in bands[: 1 if np.allclose(prediction_band, confidence_band, atol=0) else 2]:
        lower, upper = band[["lower", "upper"]].to_numpy().T
        ax.fill_between(
            time, lower, upper, color=MODEL_COLOR, alpha=alpha, linewidth=0, label=f"{100 * level:g}%, {name}"
        )
    ax.plot(time, confidence_band["mean"].to_numpy(), color=MODEL_COLOR, label="Prediction")
    population_mean = fit.predict(frame, population=True)["mean"].to_numpy()
    ax.plot(time, population_mean, ":", color=DATA_COLOR, label="Population mean")
    return _draw_visits(ax, data, title, rows)


def paths(
    posterior: MixedPosterior,
    subject: object,
    new: Any = None,
    *,
    lines: int = 20,
    level: float = 0.95,
    seed: Seed = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot one subject's visits and draws of the latent path, with its posterior mean and pointwise interval.

    Parameters
    ----------
    posterior : MixedPosterior
        A posterior whose model has a time column.
    subject : object
        The id of a subject in the fitted data.
    new : DataFrame, optional
        The rows to predict at, as for `forecast`.
    lines : int, default 20
        The number of draws to plot, from 0 to 1,000.
    level : float, default 0.95
        The posterior probability of each interval, at least 0.5 and below 1.
    seed : int or numpy.random.Generator, optional
        The source of random numbers. Equal seeds give equal results.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    data = get_plot_data(posterior, requires_time=True, result_type=MixedPosterior)
    tail_probability = compute_tail_probability(level)
    rows, frame, time, title = _build_prediction_rows(data, subject, new)
    draws_per_chain = posterior._get_default_draws().shape[2]
    path_draws = posterior.draw_paths(frame, draws=draws_per_chain, seed=seed).reshape(-1, len(time))
    plotted_paths = path_draws[select_evenly(len(path_draws), validate_integer("lines", lines, 0, MAX_LINES))]

    ax = prepare_axes(ax, format_time_label(data), data.response)
    lower, upper = np.quantile(path_draws, [tail_probability, 1 - tail_probability], axis=0)
    ax.fill_between(time, lower, upper, color=MODEL_COLOR, alpha=0.15, linewidth=0, label=f"{100 * level:g}% interval")
    for line in ax.plot(time, plotted_paths.T, color=MODEL_COLOR, linewidth=0.5, alpha=0.4)[:1]:
        line.set_label("Draws")
    ax.plot(time, path_draws.mean(axis=0), color=MODEL_COLOR, linewidth=2, label="Mean")
    return _draw_visits(ax, data, title, rows)


def _build_prediction_rows(
    data: MixedModelData, subject: object, new: Any
) -> tuple[slice, pd.DataFrame, FloatArray, str]:
    """Return the subject's rows, the sorted rows to predict at, their times, and the plot's title."""
    model, subject_index = data.model, data.panel.find_subject_index(subject)
    rows = slice(*data.panel.offsets[subject_index : subject_index + 2])
    new, constant_names = build_default_rows(data, rows) if new is None else (new, [])
    title = f"Subject {subject}" + f", with {' and '.join(constant_names)} held constant" * bool(constant_names)
    new_frame = Frame(new, fitted_columns=data.panel.columns)
    required_names = {str(model.time), *data.formula.predictors, *filter(None, [model.variance_by])}
    columns = {name: new_frame[name].values for name in required_names - {model.subject}}
    subject_ids = data.panel.subjects[[subject_index]].repeat(len(new_frame.index))
    frame = pd.DataFrame(columns | {model.subject: subject_ids})
    with annotate_new_row_errors(new_frame):
        time = new_frame[str(model.time)].to_numbers()
    return rows, frame.iloc[np.argsort(time)], np.sort(time), title


def _draw_visits(ax: Axes, data: MixedModelData, title: str, rows: slice) -> Axes:
    ax.plot(data.panel.time[rows], data.y[rows], "o", color=DATA_COLOR, label="Visits")
    ax.set_title(title, parse_math=False)
    ax.legend(edgecolor="none")
    return ax
