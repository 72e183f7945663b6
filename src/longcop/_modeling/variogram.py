"""The variogram plot, for any model whose `plots` module defines `compute_variogram`."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from longcop._base.aliases import FloatArray, IndexArray
from longcop._base.exceptions import DataError, ModelError
from longcop._base.result import Result
from longcop._base.seeds import make_rng
from longcop._base.validation import validate_integer
from longcop._data.panel import Panel
from longcop._modeling.canvas import DATA_COLOR, MODEL_COLOR, assign_bins, compute_bin_means, prepare_axes

MAX_PAIRS = 500_000
MAX_BINS = 1000


def list_row_pairs(offsets: IndexArray) -> tuple[IndexArray, IndexArray]:
    """Return the earlier and the later row index of every pair of rows within a subject.

    If there are more than `MAX_PAIRS` pairs, return a random sample of that size, with a fixed seed.
    """
    later_row_counts = np.repeat(offsets[1:], np.diff(offsets)) - np.arange(offsets[-1]) - 1
    cumulative_counts = np.cumsum(later_row_counts)
    if (pair_count := cumulative_counts[-1]) == 0:
        raise DataError("No subject has two rows, so there is no variogram.")
    if pair_count <= MAX_PAIRS:
        pair_indices = np.arange(pair_count)
    else:
        pair_indices = np.sort(make_rng(0).integers(pair_count, size=MAX_PAIRS))
    earlier_rows = np.searchsorted(cumulative_counts, pair_indices, side="right")
    return earlier_rows, earlier_rows + cumulative_counts[earlier_rows] - pair_indices


class VariogramData(NamedTuple):
    """The lag and the observed and expected semi-variance of each pair of rows."""

    panel: Panel
    quantity: str
    lags: FloatArray
    observed: FloatArray
    expected: FloatArray
    process_variances: tuple[float, float]
    """The observed and the fitted process variance."""


def variogram(fit: Result, *, bins: int = 15, group: object = None, ax: Axes | None = None) -> Axes:
    """Plot the empirical and the fitted semivariogram of the marginal residuals.

    The semi-variance is half the mean squared difference of a subject's residuals at a given lag. Horizontal lines mark
    the process variance, which is the semi-variance of uncorrelated rows.

    Parameters
    ----------
    fit : MixedResult or MedianPosterior
        A result whose model has a time column. For a median model, the residuals are normal scores.
    bins : int, default 15
        The number of lag bins. If there are at most twice as many distinct lags, each has a separate bin.
    group : object, optional
        For a median model, the level of its `by` column to plot.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    DataError
        If no subject has two rows.
    """
    plots = fit._find_module("plots") if isinstance(fit, Result) else None
    if (compute_variogram := getattr(plots, "compute_variogram", None)) is None:
        raise ModelError(f"This plot takes a fit that models serial correlation, not a {type(fit).__name__}.")
    panel, quantity, lags, observed, expected, variances = compute_variogram(fit, group)
    ax = prepare_axes(ax, f"Lag in {'days' if panel.time_unit else panel.time_name}", f"Semi-variance of {quantity}")
    bin_indices = assign_bins(lags, validate_integer("bins", bins, 1, MAX_BINS))
    centres, counts = compute_bin_means(bin_indices, lags), np.bincount(bin_indices)
    ax.scatter(
        centres,
        compute_bin_means(bin_indices, observed),
        10 + 30 * counts / counts.max(),
        DATA_COLOR,
        label="Observed",
        zorder=3,
    )
    ax.plot(centres, compute_bin_means(bin_indices, expected), color=MODEL_COLOR, label="Fitted")
    ax.axhline(variances[0], color=DATA_COLOR, linewidth=1, linestyle="--", label="Process variance, observed")
    ax.axhline(variances[1], color=MODEL_COLOR, linewidth=1, linestyle=":", label="Process variance, fitted")
    ax.set(xlim=(0, None), ylim=(0, None))
    ax.legend(edgecolor="none")
    return ax
