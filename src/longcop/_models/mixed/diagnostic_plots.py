"""Residual plots that check a mixed model's assumptions."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from longcop._base.aliases import FloatArray
from longcop._base.exceptions import NoMaximumError
from longcop._base.seeds import Seed, draw_core_seed, make_rng
from longcop._base.threads import resolve_thread_count
from longcop._base.validation import validate_integer
from longcop._modeling.canvas import (
    DATA_COLOR,
    GUIDE_COLOR,
    MODEL_COLOR,
    assign_bins,
    compute_bin_means,
    prepare_axes,
    select_evenly,
)
from longcop._models.mixed.plot_data import get_plot_data
from longcop._models.mixed.residuals import ResidualKind
from longcop._models.mixed.result import MixedResult

MAX_POINTS = 20_000
OUTLIER_POINTS = 500
MIN_ROWS_PER_BIN = 30
MAX_BINS = 12
QQ_GRID_POINTS = 1000
QQ_TAIL_POINTS = 200
MIN_SIMULATIONS = 39
"""The smallest sample whose minimum and maximum form a 95% envelope."""
MAX_SIMULATIONS = 100_000


def qq(
    fit: MixedResult,
    kind: ResidualKind = "innovation",
    *,
    simulations: int = 199,
    seed: Seed = None,
    threads: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the sorted residuals against normal quantiles, with a pointwise 95% envelope.

    The envelope comes from simulating and refitting the model, so it is valid for every `kind`.

    Parameters
    ----------
    fit : MixedResult
        The fitted model.
    kind : {"innovation", "marginal", "conditional", "standardised"}, default "innovation"
        The type of residual, as for `MixedResult.residuals`.
    simulations : int, default 199
        The number of simulated data sets, from 39 to 100,000.
    seed : int or numpy.random.Generator, optional
        The source of random numbers. Equal seeds give equal results.
    threads : int, optional
        The maximum number of threads. The default is the number of available CPUs.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    data, rng, threads = get_plot_data(fit), make_rng(seed), resolve_thread_count(threads)
    row_count = fit.nobs
    # Non-normality is most visible in the tails, so only the central ranks are subsampled.
    tail_ranks = np.arange(min(row_count, QQ_TAIL_POINTS))
    ranks = np.unique(
        np.concatenate([select_evenly(row_count, QQ_GRID_POINTS), tail_ranks, row_count - 1 - tail_ranks])
    )
    observed = np.sort(fit._compute_residuals(kind))[ranks]

    simulated: list[FloatArray] = []
    for _ in range(validate_integer("simulations", simulations, MIN_SIMULATIONS, MAX_SIMULATIONS)):
        simulated_data = replace(data, y=data.design.simulate(fit._fit, draw_core_seed(rng)) + data.offset)
        try:
            refit = simulated_data.design.fit(fit._fit["reml"], threads, fit.method in data.identified_methods)
        except NoMaximumError:  # Fall back to the original estimates.
            refit = fit._fit
        simulated.append(np.sort(MixedResult(simulated_data, refit, threads)._compute_residuals(kind))[ranks])
    lower, median, upper = np.quantile(simulated, [0.025, 0.5, 0.975], axis=0, method="weibull")

    quantiles = special.ndtri((ranks + 0.5) / row_count)
    ax = prepare_axes(ax, "Normal quantile", f"{kind.capitalize()} residual")
    ax.fill_between(quantiles, lower, upper, color=MODEL_COLOR, alpha=0.25, linewidth=0, label="95% envelope")
    ax.plot(quantiles, median, color=MODEL_COLOR, linewidth=1)
    ax.scatter(quantiles, observed, 8, DATA_COLOR, linewidths=0, label="Observed", zorder=3)
    ax.legend(edgecolor="none")
    return ax


def residuals(fit: MixedResult, kind: ResidualKind = "standardised", *, ax: Axes | None = None) -> Axes:
    """Plot the residuals against the fitted values, with their binned mean and standard deviation.

    Parameters
    ----------
    fit : MixedResult
        The fitted model.
    kind : {"standardised", "marginal", "conditional", "innovation"}, default "standardised"
        The type of residual, as for `MixedResult.residuals`. Conditional and standardised residuals are plotted against
        `fittedvalues`, and the others against the population mean.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    data = get_plot_data(fit)
    residual_values = fit._compute_residuals(kind)
    is_marginal = kind in ("marginal", "innovation")
    fitted = fit._compute_fitted_values(not is_marginal)
    ax = prepare_axes(
        ax, f"Fitted {data.response}" + (", population" if is_marginal else ""), f"{kind.capitalize()} residual"
    )
    # Subsampling must not remove the outliers.
    plotted_rows = np.union1d(
        select_evenly(fit.nobs, MAX_POINTS), np.argsort(-np.abs(residual_values))[:OUTLIER_POINTS]
    )
    ax.scatter(fitted[plotted_rows], residual_values[plotted_rows], 8, DATA_COLOR, alpha=0.4, linewidths=0)
    ax.axhline(0, color=GUIDE_COLOR, linewidth=1)
    bins = assign_bins(fitted, int(np.clip(fit.nobs // MIN_ROWS_PER_BIN, 1, MAX_BINS)))
    centres, mean = compute_bin_means(bins, fitted), compute_bin_means(bins, residual_values)
    standard_deviations = np.sqrt(compute_bin_means(bins, (residual_values - mean[bins]) ** 2))
    ax.plot(centres, mean, color=MODEL_COLOR, label="Local mean")
    ax.plot(centres, mean + standard_deviations, "--", color=MODEL_COLOR, linewidth=1, label="One standard deviation")
    ax.plot(centres, mean - standard_deviations, "--", color=MODEL_COLOR, linewidth=1)
    ax.legend(edgecolor="none")
    return ax
