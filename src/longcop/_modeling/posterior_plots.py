"""Trace and density plots of a posterior's chains."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from longcop._base.aliases import FloatArray
from longcop._base.exceptions import ModelError
from longcop._base.validation import compute_tail_probability
from longcop._modeling.canvas import DATA_COLOR, MAX_REPORTED_PARAMETERS, PlotEntry, prepare_axes, select_evenly
from longcop._modeling.posterior import Posterior

MAX_PANELS = 36
MAX_POINTS = 2000
MAX_PANEL_COLUMNS = 3
MAX_LISTED_NAMES = 20
GRID_SIZE = 400
MAX_IQR_MULTIPLE = 6
"""A density's grid extends at most this many interquartile ranges beyond the quartiles."""
BANDWIDTH_FACTOR = 0.67
"""The constant of Silverman's rule, 0.9 / 1.34, for a scale that is the interquartile range."""


def trace(posterior: Posterior, names: str | Sequence[str] | None = None, *, ax: Axes | None = None) -> Axes | Figure:
    """Plot each chain's draws in order, with R-hat and the bulk effective sample size.

    Parameters
    ----------
    posterior : Posterior
        The result of a model's `sample`.
    names : str or sequence of str, optional
        The parameters to plot, at most 36. The default is all of them.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on, if `names` is a string. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes or matplotlib.figure.Figure
        The axes if `names` is a string, and otherwise a figure with a panel per parameter.
    """

    def draw_panel(name: str, panel_ax: Axes | None) -> Axes:
        draws, row = posterior.draws[name], table.loc[name]
        panel_ax = prepare_axes(panel_ax, "Draw", name)
        draw_indices = select_evenly(draws.shape[1], MAX_POINTS)
        panel_ax.plot(draw_indices + 1, draws[:, draw_indices].T, linewidth=0.4, alpha=0.7)
        panel_ax.set_title(f"R-hat {row['r_hat']:.3f}, bulk ESS {row['ess_bulk']:,.0f}", fontsize="medium")
        return panel_ax

    table = _validate_posterior(posterior).table()
    return _draw_panels(posterior, names, ax, draw_panel)


def density(
    posterior: Posterior, names: str | Sequence[str] | None = None, *, level: float = 0.95, ax: Axes | None = None
) -> Axes | Figure:
    """Plot each chain's kernel density estimate, with a bar for the highest-density interval.

    Parameters
    ----------
    posterior : Posterior
        The result of a model's `sample`.
    names : str or sequence of str, optional
        The parameters to plot, at most 36. The default is all of them.
    level : float, default 0.95
        The posterior probability of each interval, at least 0.5 and below 1.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on, if `names` is a string. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes or matplotlib.figure.Figure
        The axes if `names` is a string, and otherwise a figure with a panel per parameter.
    """

    def draw_panel(name: str, panel_ax: Axes | None) -> Axes:
        draws, row = posterior.draws[name], table.loc[name]
        panel_ax = prepare_axes(panel_ax, name, "Density")
        panel_ax.plot(*_estimate_densities(draws), linewidth=1)
        label = f"{100 * level:g}% interval"
        panel_ax.plot(
            [row["hdi_lower"], row["hdi_upper"]], [0, 0], color=DATA_COLOR, linewidth=4, label=label, clip_on=False
        )
        panel_ax.set_ylim(0, None)
        return panel_ax

    compute_tail_probability(level)
    table = _validate_posterior(posterior).table(level)
    return _draw_panels(posterior, names, ax, draw_panel)


def _validate_posterior(posterior: Posterior) -> Posterior:
    if not isinstance(posterior, Posterior):
        raise ModelError(f"This plot takes the result of a model's sample, not a {type(posterior).__name__}.")
    return posterior


def _draw_panels(
    posterior: Posterior,
    names: str | Sequence[str] | None,
    ax: Axes | None,
    draw_panel: Callable[[str, Axes | None], Axes],
) -> Axes | Figure:
    parameter_names = list(posterior.draws)
    selected_names = parameter_names if names is None else [names] if isinstance(names, str) else list(names)
    if unknown_names := [name for name in selected_names if name not in parameter_names]:
        raise ModelError(
            f"The posterior has no parameter {unknown_names[0]!r}. "
            f"Its parameters include {parameter_names[:MAX_LISTED_NAMES]}."
        )
    if isinstance(names, str):
        return draw_panel(names, ax)
    if ax is not None:
        raise ModelError("One Axes holds one parameter, so names must be a single name if ax is given.")
    if not 0 < len(selected_names) <= MAX_PANELS:
        raise ModelError(
            f"A figure holds 1 to {MAX_PANELS} parameters, not {len(selected_names)}. Choose some with names=."
        )
    column_count = min(len(selected_names), MAX_PANEL_COLUMNS)
    row_count = -(-len(selected_names) // column_count)
    figure = plt.figure(figsize=(4 * column_count, 2.6 * row_count), layout="constrained")
    for panel_number, name in enumerate(selected_names, 1):
        draw_panel(name, figure.add_subplot(row_count, column_count, panel_number))
    return figure


def _estimate_densities(draws: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return a grid, and a Gaussian kernel density estimate on it with a column per chain of `draws`.

    The counts are reflected at the grid's ends, so that the density of a variance is not biased downwards at 0.
    """
    minimum, lower_quartile, upper_quartile, maximum = np.quantile(draws, [0, 0.25, 0.75, 1])
    iqr = upper_quartile - lower_quartile or abs(maximum) or 1
    start = max(minimum, lower_quartile - MAX_IQR_MULTIPLE * iqr)
    stop = min(maximum, upper_quartile + MAX_IQR_MULTIPLE * iqr) + 1e-9 * iqr  # The range must not be empty.
    edges = np.linspace(start, stop, GRID_SIZE + 1)
    bin_width = edges[1] - edges[0]
    bandwidth = np.clip(BANDWIDTH_FACTOR * iqr * draws.shape[1] ** -0.2 / bin_width, 1, GRID_SIZE / 4)
    offsets = np.arange(-GRID_SIZE, GRID_SIZE + 1)
    kernel = np.exp(-((offsets / bandwidth) ** 2) / 2)
    counts = (np.pad(np.histogram(chain, edges)[0], GRID_SIZE, "symmetric") for chain in draws)
    curves = [np.convolve(padded, kernel / kernel.sum(), "valid") for padded in counts]
    return (edges[1:] + edges[:-1]) / 2, np.transpose(curves) / (bin_width * draws.shape[1])


def list_trace_plots(posterior: Posterior) -> Iterator[PlotEntry]:
    for name in posterior.table()["ess_bulk"].nsmallest(MAX_REPORTED_PARAMETERS).index:
        yield f"Chains of {name}, one of the slowest to mix", partial(trace, posterior, name)
