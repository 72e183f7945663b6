"""Plots of the dependence between two outcomes."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Literal, cast

import numpy as np
import pandas as pd
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special, stats

from longcop._base.aliases import AnyIndex, FloatArray, IndexArray
from longcop._base.exceptions import ModelError
from longcop._base.messages import Option
from longcop._base.summary import format_label
from longcop._base.validation import check_choice
from longcop._data.expression import Name
from longcop._data.frame import Column
from longcop._modeling.canvas import (
    DATA_COLOR,
    GUIDE_COLOR,
    MODEL_COLOR,
    PlotEntry,
    assign_bins,
    escape_math,
    list_result_plots,
    prepare_axes,
    select_evenly,
)
from longcop._models.joint.result import CopulaResult

type PlottedValues = Literal["responses", "scores"]
MAX_VISITS = 12
"""With more distinct times than this, the times are grouped into half as many bins."""
MIN_PAIRS = 5
"""The number of pairs that a plotted sample correlation needs."""
MAX_CURVES = 8
MAX_PANEL_COLUMNS = 4
MAX_KENDALL_PAIRS, MAX_KENDALL_POINTS = 2000, 150
MAX_SCATTER_POINTS, OUTLIER_COUNT = 5000, 100
THETA_QUANTILE_COUNT = 30
"""The number of quantiles of theta over which `contours` averages the density."""
TIE_DECIMALS = 9
"""Scores are rounded to this many decimals, so that floating-point error does not break ties."""


def corrgram(fit: CopulaResult, of: PlottedValues = "responses", *, ax: Axes | None = None) -> Axes:
    """Plot the correlation matrix of both outcomes at all visits.

    Each correlation uses the subjects who have both visits. More than 12 distinct times are grouped into six bins,
    within which a subject's values are averaged.

    Parameters
    ----------
    fit : CopulaResult
        The fitted joint model. A margin must name the time column.
    of : {"responses", "scores"}, default "responses"
        Whether to use the responses or their normal scores.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that holds the plot.
    """
    values, subjects = _get_paired_values(fit, of), fit._data.subjects
    visits, visit_names = _assign_visits(fit)
    wide_table = pd.DataFrame(pd.DataFrame(values.T).groupby([subjects, visits]).mean().unstack())
    correlations = wide_table.corr(min_periods=MIN_PAIRS).to_numpy()
    labels = [escape_math(f"{response} {name}") for response in fit._fit.stage.responses for name in visit_names]
    ax = prepare_axes(ax, "", "")
    image = ax.imshow(correlations, cmap="RdBu", vmin=-1, vmax=1)
    ax.set_xticks(range(len(labels)), labels, rotation=90, fontsize="small")
    ax.set_yticks(range(len(labels)), labels, fontsize="small")
    for draw_line in (ax.axhline, ax.axvline):
        draw_line(len(visit_names) - 0.5, color="white", linewidth=2)
    ax.figure.colorbar(image, ax=ax, label=f"Correlation of the {of}", shrink=0.8)
    return ax


def kendall(fit: CopulaResult, of: PlottedValues = "scores", *, ax: Sequence[Axes] | None = None) -> Figure:
    """Draw a Kendall plot for each visit or bin of times.

    Points on the diagonal indicate independence, and points on the curve perfect positive dependence. A tie counts as
    one half.

    Parameters
    ----------
    fit : CopulaResult
        The fitted joint model. A margin must name the time column.
    of : {"responses", "scores"}, default "scores"
        Whether to use the responses or their normal scores.
    ax : sequence of matplotlib.axes.Axes, optional
        An Axes for each visit or bin. By default, a new figure is created.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that holds the plots.
    """
    values, (visits, visit_names) = _get_paired_values(fit, of), _assign_visits(fit)
    if ax is None:
        column_count = min(len(visit_names), MAX_PANEL_COLUMNS)
        row_count = -(-len(visit_names) // column_count)
        figure = plt.figure(figsize=(2.6 * column_count, 2.6 * row_count), layout="constrained")
        ax = [figure.add_subplot(row_count, column_count, i + 1) for i in range(len(visit_names))]
    panels: list[Axes] = list(np.ravel(np.array(ax, dtype=object)))
    if len(panels) < len(visit_names):
        raise ModelError(f"ax must hold {len(visit_names)} Axes, one for each visit.")
    grid = np.linspace(0, 1, 400)
    independence_cdf = grid - special.xlogy(grid, grid)
    for visit, (name, panel) in enumerate(zip(visit_names, panels, strict=False)):
        prepare_axes(panel, "Expected under independence", "Fraction below in both")
        pairs = np.flatnonzero(visits == visit)
        proportions = np.sort(_compute_joint_ecdf(*values[:, pairs[select_evenly(len(pairs), MAX_KENDALL_PAIRS)]]))
        ranks = select_evenly(len(proportions), MAX_KENDALL_POINTS)[:, None]
        # An order statistic's mean is the integral of its survival function.
        expected = np.trapezoid(special.betainc(len(proportions) - ranks, ranks + 1, 1 - independence_cdf), grid)
        panel.plot(grid, grid, grid, independence_cdf, color=GUIDE_COLOR, linewidth=1)
        panel.scatter(expected, proportions[ranks[:, 0]], 8, DATA_COLOR, linewidths=0, zorder=3)
        panel.set(title=escape_math(f"{_require_time_name(fit)} {name}"), aspect="equal")
    return cast(Figure, panels[0].get_figure(root=True))


def contours(fit: CopulaResult, *, ax: Axes | None = None) -> Axes:
    """Plot the pairs of normal scores, with density contours that should contain 50%, 80%, 95% and 99% of them.

    If the dependence varies, the density is averaged over the pairs.

    Parameters
    ----------
    fit : CopulaResult
        The fitted joint model.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that holds the plot.
    """
    scores, copula_fit = _get_paired_values(fit, "scores"), fit._fit
    ax = prepare_axes(ax, *(f"Normal score of {response}" for response in copula_fit.stage.responses))
    # Subsampling could omit the outliers, so they are always included.
    plotted_pairs = np.union1d(
        select_evenly(fit.n_pairs, MAX_SCATTER_POINTS), np.argsort(np.abs(scores).max(axis=0))[-OUTLIER_COUNT:]
    )
    ax.scatter(scores[0, plotted_pairs], scores[1, plotted_pairs], 7, DATA_COLOR, alpha=0.5, linewidths=0)
    theta = np.repeat(copula_fit.estimate["theta"], np.diff(copula_fit.design.offsets))
    midpoints = (np.arange(THETA_QUANTILE_COUNT) + 0.5) / THETA_QUANTILE_COUNT
    theta_counts = np.unique(np.quantile(theta, midpoints, method="nearest"), return_counts=True)
    x, y = np.meshgrid(*[np.linspace(-4.5, 4.5, 200)] * 2)
    density = sum(
        count * np.exp(copula_fit.make_copula(value).logpdf_scores(x, y) - (x**2 + y**2) / 2)
        for value, count in zip(*theta_counts, strict=True)
    )
    sorted_densities = np.sort(density, axis=None)[::-1]
    probabilities = [0.99, 0.95, 0.8, 0.5]
    probability_by_level = dict(
        zip(
            sorted_densities[np.searchsorted(sorted_densities.cumsum() / sorted_densities.sum(), probabilities)],
            probabilities,
            strict=True,
        )
    )
    lines = ax.contour(x, y, density, list(probability_by_level), colors=MODEL_COLOR, linewidths=1)
    ax.clabel(
        lines,
        fmt={contour_level: f"{probability:.0%}" for contour_level, probability in probability_by_level.items()},
        fontsize="small",
    )
    return ax


def dependence(fit: CopulaResult, along: str | None = None, *, level: float = 0.95, ax: Axes | None = None) -> Axes:
    """Plot Kendall's tau with its pointwise confidence band, against time or another predictor of the dependence.

    Each combination of the other discrete predictors gets a curve, and continuous ones are fixed at their medians. A
    single curve over time is drawn with the sample tau of the scores at each visit.

    Parameters
    ----------
    fit : CopulaResult
        The fitted joint model.
    along : str, optional
        The column for the horizontal axis. By default it is the time, unless the dependence has predictors and the
        time is not among them. It is then the first predictor.
    level : float, default 0.95
        The confidence level of the intervals, at least 0.5 and below 1.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that holds the plot.

    Raises
    ------
    ModelError
        If `along` is neither the time nor a predictor of the dependence, or if there would be more than 8 curves.
    """
    _get_paired_values(fit, "scores")  # This validates the type of `fit`.
    time, columns = fit._data.margin_data[0].model.time, fit._data.columns
    predictors = list(fit._fit.design.columns)
    along = along or (predictors[0] if predictors and time not in predictors else _require_time_name(fit))
    if along not in columns:
        raise ModelError(f"along must be the time or a predictor of the dependence, {list(columns)}, not {along!r}.")
    column, other_predictors = (
        columns[along],
        {label: _select_typical_values(columns[label], fit) for label in predictors if label != along},
    )
    is_discrete = along in predictors and _is_discrete(column, fit)
    x = (
        column.labels.levels
        if is_discrete
        else column.from_numbers(np.linspace(column.to_numbers().min(), column.to_numbers().max(), 100))
    )
    groups: list[Any] = list(pd.MultiIndex.from_product(list(other_predictors.values()))) if other_predictors else [()]
    if len(groups) > MAX_CURVES:
        raise ModelError(f"The other predictors give {len(groups)} curves; the limit is {MAX_CURVES}.")
    ax = prepare_axes(ax, along, "Kendall's tau")
    for group in groups:
        fixed_values = dict(zip(other_predictors, group, strict=True))
        table = fit.dependence(pd.DataFrame({along: x, **fixed_values}), level)
        label = (
            escape_math(", ".join(f"{key} {format_label(value, 4)}" for key, value in fixed_values.items())) or "Fitted"
        )
        positions = x if column.is_numeric else [escape_math(str(value)) for value in x]
        (line,) = ax.plot(
            positions, table["tau"], "o" if is_discrete else "-", color=None if groups[1:] else MODEL_COLOR, label=label
        )
        draw_band = ax.vlines if is_discrete else ax.fill_between
        draw_band(
            positions,
            table["tau_lower"],
            table["tau_upper"],
            color=line.get_color(),
            alpha=0.25,
            linewidth=4 * is_discrete,
        )
    if along == time and not groups[1:]:
        _plot_observed_taus(fit, column, ax)
    ax.legend(edgecolor="none")
    return ax


def _plot_observed_taus(fit: CopulaResult, time: Column, ax: Axes) -> None:
    values, visits, times = _get_paired_values(fit, "scores"), _assign_visits(fit)[0], _get_pair_times(fit)
    masks = [mask for visit in range(visits.max() + 1) if (mask := visits == visit).sum() >= MIN_PAIRS]
    taus = [stats.kendalltau(*values[:, mask]).statistic for mask in masks]
    positions = time.from_numbers(np.array([times[mask].mean() for mask in masks]))
    ax.plot(positions, taus, "x", color=DATA_COLOR, label="Observed")


def _get_paired_values(fit: CopulaResult, of: str) -> FloatArray:
    """Return the responses or the normal scores, as `of` selects, with shape (2, pairs)."""
    if not isinstance(fit, CopulaResult):
        raise ModelError(f"This plot takes the result of CopulaModel.fit, not a {type(fit).__name__}.")
    check_choice("of", of, ("responses", "scores"))
    if of == "scores":
        return np.round(fit._fit.stage.joint.get_normal_scores(), TIE_DECIMALS)
    return np.array([data.y[rows] for data, rows in zip(fit._data.margin_data, fit._data.paired_rows, strict=True)])


def _require_time_name(fit: CopulaResult) -> str:
    if not (time := fit._data.margin_data[0].model.time):
        raise ModelError(t"This plot needs the times. Give a margin its column of times, as {Option('time')}.")
    return time


def _get_pair_times(fit: CopulaResult) -> FloatArray:
    _require_time_name(fit)
    return fit._data.margin_data[0].panel.time[fit._data.paired_rows[0]]


def _assign_visits(fit: CopulaResult) -> tuple[IndexArray, list[str]]:
    """Return the index of each pair's visit or time bin, and the label of each visit or bin."""
    times = _get_pair_times(fit)
    visits = assign_bins(times, MAX_VISITS // 2)
    bin_bounds = pd.Series(times).groupby(visits).agg(["min", "max"]).to_numpy()
    column = fit._data.columns[_require_time_name(fit)]
    digits = 3 + int(np.log10(max(np.abs(times).max() / (np.ptp(times) or 1), 1)))
    bound_labels = [
        [format_label(time, digits)[:10] for time in pd.Index(column.from_numbers(bounds))] for bounds in bin_bounds
    ]
    return visits, [" to ".join(dict.fromkeys(labels)) for labels in bound_labels]


def _compute_joint_ecdf(x: FloatArray, y: FloatArray) -> FloatArray:
    """Return, for each point, the fraction of the other points that are smaller in both `x` and `y`.

    A tie counts as one half, which is the mean over all tie-breaking orders, so ties do not appear as dependence.
    """
    indicators = (1 + np.sign(x[:, None] - x)) * (1 + np.sign(y[:, None] - y)) / 4
    return np.asarray((indicators.sum(axis=1) - 0.25) / max(len(x) - 1, 1))


def _is_discrete(column: Column, fit: CopulaResult) -> bool:
    categorical_factors = [
        factor for term in fit._fit.design.terms for factor in term if factor.categorical is not None
    ]
    is_categorical = any(factor.root == Name(column.name) for factor in categorical_factors)
    return is_categorical or not column.is_numeric or len(column.labels.levels) <= 2


def _select_typical_values(column: Column, fit: CopulaResult) -> AnyIndex:
    """Return every level of `column` if it is discrete, and otherwise its median."""
    labels = column.labels
    return labels.levels if _is_discrete(column, fit) else labels.levels[[int(np.median(labels.codes))]]


def list_plots(result: CopulaResult, confidence_level: float) -> Iterator[PlotEntry]:
    """Yield the caption and the plotting function of each plot in the report of `result`."""
    yield "Normal scores under the fitted copula's contours", partial(contours, result)
    if not result._fit.design.is_constant:
        yield "Kendall's tau, with its interval", partial(dependence, result, level=confidence_level)
    for margin in result.margins:
        yield from list_result_plots(margin, confidence_level)
