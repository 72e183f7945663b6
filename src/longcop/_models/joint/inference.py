"""Wald tests and intervals for the dependence's coefficients."""

from functools import partial

import numpy as np

from longcop._base.aliases import FloatArray
from longcop._base.exceptions import ModelError
from longcop._base.messages import Option
from longcop._inference.estimates import Estimates, TestResult
from longcop._inference.godambe import Godambe
from longcop._inference.hypotheses import Hypothesis
from longcop._models.joint.copula_fit import CopulaFit
from longcop._models.joint.measures import DIFFERENCE_STEP

SPAN_TOLERANCE = 1e-12
"""The mean squared residual below which the design's columns are considered to span a constant."""
COEFFICIENT_TOLERANCE = 1e-8
"""A coefficient whose contribution to that constant is below this is treated as zero."""


def estimate_coefficients(fit: CopulaFit) -> Estimates:
    """Return the coefficients on the link's scale, with the sandwich's covariance."""
    design = fit.design
    return _build_estimates(fit, design.matrix.names, design.basis @ fit.coordinates, design.basis)


def mask_boundary_coefficients(fit: CopulaFit) -> FloatArray:
    """Return the coefficients, with NaN for each that involves a theta on its boundary."""
    estimates = estimate_coefficients(fit)
    if not fit.estimate["theta_on_boundary"].any():
        return estimates.values
    return np.where(np.isnan(estimates.method.standard_errors), np.nan, estimates.values)


def run_constancy_test(fit: CopulaFit, confidence_level: float) -> TestResult:
    """Return the Wald test of the hypothesis that theta is equal at all dependence levels."""
    matrix = fit.design.matrix
    if fit.design.is_constant:
        raise ModelError(
            t"The dependence is constant by assumption. Fit with {Option('dependence', 'C(visit)')} or a spline."
        )
    if fit.design.is_saturated:
        identity, taus = np.eye(len(matrix.names)), _estimate_taus(fit)
        names = [f"{name} - {taus.names[0]}" for name in taus.names[1:]]
        return taus.test_hypothesis(Hypothesis.from_matrix(identity[1:] - identity[0], names), confidence_level)
    # If some coefficients give a link of 1 in every row, the null hypothesis consists of their multiples.
    weights, residual_sum_of_squares, *_ = np.linalg.lstsq(fit.design.rows, np.ones(len(matrix.values)), rcond=None)
    unit_coefficients, contrasts, names = fit.design.basis @ weights, np.eye(len(weights)), matrix.names
    if residual_sum_of_squares.sum() < SPAN_TOLERANCE * len(matrix.values):
        unit_coefficients[np.abs(unit_coefficients) * np.abs(matrix.values).max(axis=0) < COEFFICIENT_TOLERANCE] = 0
        pivot = np.flatnonzero(unit_coefficients)[0]
        contrasts[:, pivot] -= unit_coefficients / unit_coefficients[pivot]
        names = [
            f"{name} against {names[pivot]}" if coefficient else name
            for name, coefficient in zip(names, unit_coefficients, strict=True)
        ]
        contrasts, names = np.delete(contrasts, pivot, axis=0), names[:pivot] + names[pivot + 1 :]
    return estimate_coefficients(fit).test_hypothesis(Hypothesis.from_matrix(contrasts, names), confidence_level)


def _estimate_taus(fit: CopulaFit) -> Estimates:
    """Return the estimates of atanh(tau) at each dependence level.

    Wald tests on a log link are too conservative, because that link diverges at independence.
    """
    values, shifted_values = (
        np.arctanh(fit.make_copula(fit.compute_theta(fit.design.rows, shift)).tau) for shift in (0, DIFFERENCE_STEP)
    )
    derivatives = np.where(fit.estimate["theta_on_boundary"], 1, (shifted_values - values) / DIFFERENCE_STEP)
    names = [f"atanh tau{suffix}" for suffix in fit.design.suffixes]
    return _build_estimates(fit, names, np.asarray(values), np.diag(derivatives))


def _build_estimates(fit: CopulaFit, names: list[str], values: FloatArray, jacobian: FloatArray) -> Estimates:
    """Return `values` with a sandwich covariance, given their `jacobian` with respect to the fit's coordinates."""
    # The working covariance takes every pair as independent and equally informative.
    pair_counts = np.diff(fit.design.offsets) if fit.design.is_saturated else 1
    working_covariance = (jacobian / pair_counts) @ jacobian.T
    get_sandwich = partial(getattr, fit, "sandwich")  # Unlike a lambda, this can be pickled.
    return Estimates(names, values, Godambe(get_sandwich, fit.to_sandwich_contrasts(jacobian), working_covariance))
