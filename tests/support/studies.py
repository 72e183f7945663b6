"""A small simulation study of a normal mean, whose performance measures are known in closed form."""

import time

import numpy as np
import pandas as pd
from scipy import special

import longcop as lc


def generate_normal(rng, n=10):
    return rng.normal(2, 1, n)


def estimate_t_interval(sample, rng):
    mean, se = sample.mean(), sample.std(ddof=1) / np.sqrt(len(sample))
    half_width = special.stdtrit(len(sample) - 1, 0.975) * se
    return pd.DataFrame({"estimate": mean, "se": se, "lower": mean - half_width, "upper": mean + half_width}, ["mu"])


def estimate_noisy_mean(sample, rng):
    if sample[0] > 3.5:
        raise ValueError("The first value is large.")
    return {"mu": sample.mean() + rng.normal()}


def make_delayed_generator(delay_seconds):
    return lambda rng: (time.sleep(delay_seconds), generate_normal(rng))[1]


def run_study(generate=generate_normal, estimators=None, **options):
    options = {"truth": {"mu": 2}, "replicates": 200, "seed": 1, "threads": 1} | options
    return lc.study(generate, estimators or {"t": estimate_t_interval, "noisy": estimate_noisy_mean}, **options)
