"""The median paper's four simulation studies. Usage: skewed_median.py [replicates]"""

import sys

import numpy as np
import pandas as pd
from matplotlib import pyplot as plt

import longcop as lc


def make_model(**options):
    return lc.MedianModel("y ~ x + z", subject="id", time="t", **options)


def make_sampler(**options):
    return lambda data, rng: make_model(trend=lc.Spline(2, 3), **options).sample(data, 1, 600, 200, seed=rng)


times = np.linspace(0.25, 4.75, 19)
result = lc.study(
    lambda rng, errors: lc.datasets.simulate_skewed(50, errors, seed=rng),
    {
        "M-estimator": lambda data, rng: make_model().fit(data),
        "Laplace, one scale": make_sampler(errors="laplace", scale="1"),
        "DP, one scale": make_sampler(scale="1", outliers=False),
        "DP, default": make_sampler(),
    },
    truth={"x": 3, "z": -2, "trend": pd.Series((times - 2) ** 2, times)},
    scenarios={"errors": ["lognormal", "heteroscedastic", "outliers", "gumbel"]},
    replicates=int(sys.argv[1]) if sys.argv[1:] else 200,
    seed=1,
)

table = result.table()
summary = pd.DataFrame(
    {"bias": table.bias, "1000 mse": 1000 * table.mse.fillna(table.mise), "coverage": table.coverage}
)
print(summary.unstack(sort=False).round(2).to_string())
print(f"\n{result.n_failed} fits failed.")

figure, axes = plt.subplots(1, 2, figsize=(11, 5), layout="constrained")
lc.plot.bias(result, ax=axes[0])
lc.plot.coverage(result, ax=axes[1])
figure.savefig("skewed_median.png", dpi=80)
