"""Plots of fitted models. Each function draws on `ax` or on a new figure, and returns the Axes or the Figure."""

from longcop._modeling.posterior_plots import density, trace
from longcop._modeling.variogram import variogram
from longcop._models.joint.plots import contours, corrgram, dependence, kendall
from longcop._models.median.plots import error_density, quartiles, trend
from longcop._models.mixed.diagnostic_plots import qq, residuals
from longcop._models.mixed.trajectory_plots import forecast, paths, profiles
from longcop._studies.plots import bias, coverage

__all__ = [
    "bias",
    "contours",
    "corrgram",
    "coverage",
    "density",
    "dependence",
    "error_density",
    "forecast",
    "kendall",
    "paths",
    "profiles",
    "qq",
    "quartiles",
    "residuals",
    "trace",
    "trend",
    "variogram",
]
