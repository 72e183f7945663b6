"""Closed-form covariances of the latent processes. Times are on the last axis."""

import numpy as np

KERNELS = {
    "gaussian": lambda s: np.exp(-(s**2) / 2),
    "exponential": lambda s: np.exp(-np.abs(s)) * (s >= 0),
    "spherical": lambda s: (1 - s) * (s >= 0) * (s <= 1),
    "biweight": lambda s: (1 - s**2) ** 2 * (np.abs(s) <= 1),
}
MIN_RELATIVE_WIDTH = {"gaussian": 0.5, "exponential": 0.5, "spherical": 1.25, "biweight": 1, "iou": 0.05}


def compute_iou_covariance(times, alpha):
    """Return the covariance for sigma2 = 1. Long doubles, and a series for small alpha * t, limit cancellation."""
    s, t = (np.longdouble(alpha) * times[..., :, None], np.longdouble(alpha) * times[..., None, :])
    s, t = np.minimum(s, t), np.maximum(s, t)
    closed_form = 2 * s + np.expm1(-s) + np.expm1(-t) - np.expm1(s - t)
    series = s * t - s * t * t / 2 + s * s * t / 2 - s**3 / 6
    return (np.where(t < 1e-6, series, closed_form) / (2 * np.longdouble(alpha) ** 3)).astype(float)


def compute_normalized_iou_covariance(times, alpha, end_time):
    """Return the IOU covariance scaled to variance 1 at `end_time`, so that `alpha` may be 0 or infinite."""
    if alpha * end_time < 1e-12:
        return times[..., :, None] * times[..., None, :] / end_time**2
    if alpha == np.inf:
        return np.minimum(times[..., :, None], times[..., None, :]) / end_time
    return compute_iou_covariance(times, alpha) / compute_iou_covariance(np.array([end_time]), alpha).item()


def compute_convolution_covariance(times, kernel, knots, width):
    """Return the covariance for sigma2 = 1. The IOU kernel has its origin at 0."""
    knots, width = np.asarray(knots, float), min(width, 1e12)
    if kernel == "iou":
        edges = np.array([0, *(knots[1:] + knots[:-1]) / 2])
        interval_lengths = np.append(np.diff(edges), 2 * (knots[-1] - edges[-1]))
        elapsed = np.maximum(times[..., None] - np.append(knots, 0), 0)
        basis = -np.expm1(-elapsed / width) * width * np.sqrt(np.append(interval_lengths, width / 2))
    else:
        basis = KERNELS[kernel](np.round(times[..., None] - knots, 11) / width)
    return basis @ np.swapaxes(basis, -1, -2)
