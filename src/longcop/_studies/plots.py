"""Plots of a simulation study's performance measures."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from longcop._base.exceptions import ModelError
from longcop._base.summary import format_label
from longcop._modeling.canvas import GUIDE_COLOR, MAX_REPORTED_PARAMETERS, PlotEntry, escape_math, prepare_axes
from longcop._studies.result import StudyResult

MAX_ROWS = 100
ESTIMATOR_SPAN = 0.6
"""The fraction of a row's height over which the estimators' markers are spread."""


def bias(study: StudyResult, parameter: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Plot each estimator's bias, with error bars of two Monte Carlo standard errors.

    Parameters
    ----------
    study : StudyResult
        The result of `longcop.study`.
    parameter : str, optional
        The name of the parameter to plot. By default every parameter is plotted.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, with one row per scenario and parameter and a vertical line at zero.

    Raises
    ------
    ModelError
        If `parameter` is not in the study's table, or the plot would have more than 100 rows.
    """
    ax = _plot_measure(study, "bias", parameter, ax)
    ax.axvline(0, color=GUIDE_COLOR, linewidth=1, zorder=0)
    return ax


def coverage(study: StudyResult, parameter: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Plot the coverage of each estimator's intervals, with error bars of two Monte Carlo standard errors.

    Parameters
    ----------
    study : StudyResult
        The result of `longcop.study`.
    parameter : str, optional
        The name of the parameter to plot. By default every parameter is plotted.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, with one row per scenario and parameter and a vertical line at the nominal confidence level.

    Raises
    ------
    ModelError
        If `parameter` is not in the study's table, or the plot would have more than 100 rows.
    """
    ax = _plot_measure(study, "coverage", parameter, ax)
    ax.axvline(study.level, color=GUIDE_COLOR, linewidth=1, zorder=0)
    return ax


def _plot_measure(study: StudyResult, measure: str, parameter: str | None, ax: Axes | None) -> Axes:
    """Plot the column `measure` of `study.table()`, with error bars of two Monte Carlo standard errors."""
    if not isinstance(study, StudyResult):
        raise ModelError(f"study must be a StudyResult, not a {type(study).__name__}.")
    table = study.table()
    parameters, estimators = (table.index.get_level_values(name) for name in ("parameter", "estimator"))
    if parameter is not None and parameter not in parameters:
        raise ModelError(f"parameter must be one of {parameters.unique().tolist()}, not {parameter!r}.")
    is_selected = (parameters == parameter) | (parameter is None)
    row_labels = [
        ", ".join(
            [
                value if isinstance(value, str) else f"{name} {format_label(value)}"
                for name, value in zip(table.index.names[:-2], key, strict=False)
            ]
            + [key[-1]] * (parameter is None or len(key) == 2)
        )
        for key in table.index[is_selected]
    ]
    row_indices = {name: i for i, name in enumerate(dict.fromkeys(row_labels))}
    if len(row_indices) > MAX_ROWS:
        raise ModelError(
            f"The plot would have {len(row_indices):,} rows; the limit is {MAX_ROWS}. Pass one name as parameter."
        )
    ax = prepare_axes(ax, measure.capitalize() + (f" of {parameter}" if parameter else ""), "")
    y_positions = np.array([row_indices[label] for label in row_labels])
    table, estimator_names = table[is_selected], estimators[is_selected].unique()
    error_bars = []
    for index, estimator in enumerate(estimator_names):
        mask = np.asarray(estimators[is_selected] == estimator)
        y_offset = ESTIMATOR_SPAN * ((index + 0.5) / len(estimator_names) - 0.5)
        half_widths = 2 * table[f"{measure}_mcse"][mask]
        error_bars.append(
            ax.errorbar(table[measure][mask], y_positions[mask] + y_offset, xerr=half_widths, fmt="o", markersize=4)
        )
    ax.set_yticks(range(len(row_indices)), [escape_math(name) for name in row_indices])
    ax.set_ylim(len(row_indices) - 0.5, -0.5)
    ax.legend(error_bars, [escape_math(name) for name in estimator_names], edgecolor="none")
    return ax


def list_plots(study: StudyResult, confidence_level: float) -> Iterator[PlotEntry]:
    """Yield the caption and drawing function of each plot in the HTML report of `study`."""
    for name in study.table().index.unique("parameter")[:MAX_REPORTED_PARAMETERS]:
        yield f"Bias in {name}", partial(bias, study, name)
        yield f"Coverage of {name}", partial(coverage, study, name)
