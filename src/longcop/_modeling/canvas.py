"""Colours, axes and binning that all plots share."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes

from longcop._base.aliases import FloatArray, IndexArray
from longcop._base.exceptions import ModelError
from longcop._base.result import Result
from longcop._modeling.outcome_data import OutcomeData

DATA_COLOR, MODEL_COLOR, GUIDE_COLOR = "#33475b", "#d55e00", "#8a8a8a"


type PlotEntry = tuple[str, Callable[..., Any]]
"""A caption for a report, and a function that draws on `ax=`. A `plots` module's `list_plots` yields these."""

MAX_REPORTED_PARAMETERS = 6
_BIN_DECIMALS = 9


def escape_math(text: str) -> str:
    """Escape the dollar signs in `text`, so that matplotlib does not parse a column name as mathtext."""
    return text.replace("$", r"\$")


def prepare_axes(ax: Axes | None, x_label: str, y_label: str) -> Axes:
    ax = plt.subplots(layout="constrained")[1] if ax is None else ax
    if not isinstance(ax, Axes):
        raise ModelError(f"ax must be one matplotlib Axes, not a {type(ax).__name__}.")
    ax.set(xlabel=escape_math(x_label), ylabel=escape_math(y_label))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def format_time_label(data: OutcomeData) -> str:
    return f"{data.model.time} ({data.panel.time_unit})" if data.panel.time_unit else str(data.model.time)


def assign_bins(values: FloatArray, bin_count: int) -> IndexArray:
    """Return the bin index of each value, for at most `bin_count` bins of equal counts.

    If there are at most `2 * bin_count` distinct values, each has a separate bin instead.
    """
    # Values that differ only by floating-point error must be in the same bin.
    values = np.round((values - values.min()) / (np.ptp(values) or 1), _BIN_DECIMALS)
    edges = np.unique(values)
    if len(edges) > 2 * bin_count:
        edges = np.unique(np.quantile(values, np.arange(bin_count) / bin_count, method="lower"))
    return np.asarray(np.searchsorted(edges, values, side="right") - 1, np.intp)


def compute_bin_means(bins: IndexArray, values: FloatArray) -> FloatArray:
    return np.asarray(np.bincount(bins, values) / np.bincount(bins), np.float64)


def select_evenly(length: int, max_count: int) -> IndexArray:
    """Return at most `max_count` evenly spaced indices from 0 to `length - 1`."""
    return np.linspace(0, length - 1, min(length, max_count)).round().astype(np.intp)


def list_result_plots(result: Result, confidence_level: float) -> Iterator[PlotEntry]:
    """Yield the plots for a report, from the `plots` module of the result's package."""
    if (plots := result._find_module("plots")) is not None:
        yield from plots.list_plots(result, confidence_level)
