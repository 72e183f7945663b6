"""Simulated data, and random small models that are numerically difficult to fit."""

from dataclasses import replace

import numpy as np
import pandas as pd
from support import processes
from support.dense_reference import DenseReference

STRUCTURES = [None, "cs", "ar1", "toeplitz", "exponential", "unstructured"]


def simulate_panel(
    rng,
    subject_count=30,
    times=(0, 1, 2, 3, 4),
    jitter=0.0,
    keep_probability=1.0,
    intercept_sd=1.0,
    slope_sd=0.3,
    rho=0.5,
    noise_sd=0.3,
):
    """Return columns id, t, x, g and y. y has a random intercept and slope, serial correlation and white noise."""
    t = np.sort(np.asarray(times) + jitter * rng.uniform(size=(subject_count, len(times))), axis=1)
    median_interval = np.median(np.diff(times))
    process = rng.normal(size=t.shape)
    for j in range(1, len(times)):
        decay = np.sign(rho) * abs(rho) ** ((t[:, j] - t[:, j - 1]) / median_interval)
        process[:, j] = decay * process[:, j - 1] + np.sqrt(1 - decay**2) * process[:, j]
    x, effects = rng.normal(size=t.shape), rng.normal(size=(2, subject_count, 1))
    y = (
        2
        + x
        + intercept_sd * effects[0]
        + (0.2 + slope_sd * effects[1]) * t / median_interval
        + process
        + noise_sd * rng.normal(size=t.shape)
    )
    ids = np.repeat(np.arange(subject_count), len(times))
    columns = {
        "id": ids,
        "t": t.ravel() if jitter else np.tile(times, subject_count),
        "x": x.ravel(),
        "y": y.ravel(),
    }
    frame = pd.DataFrame(columns | {"g": np.where(ids % 2, "b", "a")})
    return frame[rng.uniform(size=len(frame)) < keep_probability].reset_index(drop=True)


def simulate_two_outcomes(rng, subject_count):
    """Return a panel with a second outcome z, whose random effects and errors are correlated with those of y."""
    frame, independent_frame = (simulate_panel(rng, subject_count, times=range(6), slope_sd=0.1) for _ in range(2))
    return frame.assign(z=0.7 * (frame.y - frame.x) + independent_frame.y - independent_frame.x)


def make_random_process_reference(seed):
    """Return a random IOU, Brownian or convolution model, with data simulated with or without a latent process."""
    rng = np.random.default_rng(seed)

    def choose_option(*choices):
        return choices[rng.integers(len(choices))]

    times = np.array(
        choose_option((0, 1, 2, 3, 4), (1, 2, 3, 4, 5, 6, 7, 8), (0, 3, 6, 12, 18, 24), (0, 30, 61, 90, 180, 365))
    )
    frame = simulate_panel(
        rng,
        choose_option(10, 25, 60),
        times,
        choose_option(0, 2),
        choose_option(1, 0.8),
        choose_option(0, 0.5, 5),
        choose_option(0, 0, 0.3),
        0,
        0,
    )
    for _, subject_rows in frame.groupby("id"):
        covariance = processes.compute_normalized_iou_covariance(
            subject_rows.t.to_numpy(), (0.3, 5, 100)[seed % 3] / times[-1], times[-1]
        )
        frame.loc[subject_rows.index, "y"] += (0, 3, 3, 10)[seed // 3 % 4] * rng.multivariate_normal(
            0 * subject_rows.t, covariance
        )
    frame["y"] *= choose_option(1, 1e-4, 1e5)
    serial, kernel = (
        choose_option("iou", "iou", "brownian", "convolution", "convolution"),
        choose_option(*processes.MIN_RELATIVE_WIDTH),
    )
    knots = tuple(np.linspace(0.1 if kernel == "iou" else -0.2, 0.9, choose_option(3, 6)) * times[-1])
    return DenseReference(
        frame,
        fixed=choose_option("1", "x + t", "x + t * g"),
        random=choose_option(None, "1", "1", "1 + t"),
        serial=serial,
        nugget=True,
        variance_by=choose_option(False, False, False, True),
        reml=choose_option(True, False),
        kernel=(kernel, knots, choose_option(None, None, 0.6 * times[-1])),
    )


def make_random_matern_reference(seed):
    """Return a random model with a Matern 3/2 serial structure."""
    reference = make_random_process_reference(seed) if seed % 2 else make_random_reference(6 * seed + 4)
    return replace(reference, serial="matern32", nugget=seed % 5 > 0)


def make_random_reference(seed):
    """Return a random model, covering boundary variances, unequal lags, missing visits and extreme response scales."""
    rng = np.random.default_rng(seed)

    def choose_option(*choices):
        return choices[rng.integers(len(choices))]

    serial = STRUCTURES[seed % len(STRUCTURES)]
    times = choose_option((0, 1, 2, 3), (1, 2, 3, 4, 5, 6), (0, 1, 3, 4), (0, 2, 4, 6), (0, 2, 5, 7))
    if serial not in ("toeplitz", "unstructured"):
        times = choose_option(times, times, (0, 3, 6, 12, 18), (0, 30, 61, 90, 180), tuple(range(2001, 2010)))
    jitter = choose_option(0, 2) if serial in (None, "cs", "exponential") else 0
    frame = simulate_panel(
        rng,
        subject_count=choose_option(8, 15, 40) + 20 * (serial == "unstructured"),
        times=np.array(times) - times[0],
        jitter=jitter,
        keep_probability=choose_option(1, 0.8),
        intercept_sd=choose_option(0, 0.5, 2, 20),
        slope_sd=choose_option(0, 0, 0.3, 2),
        rho=choose_option(-0.5, 0, 0.3, 0.7, 0.95),
        noise_sd=choose_option(0, 0.3, 1.5),
    )
    frame["t"] += times[0]
    frame["y"] *= choose_option(1, 1e-4, 1e5)
    return DenseReference(
        frame,
        fixed=choose_option("1", "x + t", "x + t * g"),
        random=choose_option(None, "1", "1", "1 + t", "1 + t", "1 + t + x")
        if serial != "unstructured"
        else choose_option(None, None, "1", "0 + x"),
        correlated=choose_option(True, True, False),
        serial=serial,
        nugget=serial in ("ar1", "exponential", "toeplitz") and choose_option(False, False, True),
        variance_by=choose_option(False, False, False, True),
        reml=choose_option(True, False),
    )
