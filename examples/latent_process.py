"""The convolution paper's simulation study, compared with exact IOU. Usage: latent_process.py [replicates]"""

import sys

import numpy as np
from matplotlib import pyplot as plt

import longcop as lc

design = lc.Schedule(500, np.arange(1, 11) / 10, between={"arm": [0, 1]})()
common_parameters = {"Intercept": 4, "t": -1, "arm": 0.5, "var(Intercept)": 0.5, "var(nugget)": 0.1}
processes = {
    "convolution": (lc.serial.Convolution(knots=np.linspace(-0.1, 1.2, 5), width=1), {"sigma2": 0.25}),
    "iou": (lc.serial.IOU(), {"sigma2": 12, "alpha": 3}),
}
models = {
    name: lc.MixedModel("y ~ t + arm + (1 | id)", time="t", serial=serial) for name, (serial, _) in processes.items()
}
simulations = {
    name: models[name].simulation(design, common_parameters | parameters) for name, (_, parameters) in processes.items()
}


def make_sampler(prepared):
    return lambda y, rng: prepared.sample(y, chains=1, draws=3000, warmup=1000, seed=rng)


result = lc.study(
    lambda rng, process: simulations[process].response(rng),
    {name: make_sampler(model.prepare(design)) for name, model in models.items()},
    truth=lambda process: common_parameters | processes[process][1],
    scenarios={"process": list(processes)},
    replicates=int(sys.argv[1]) if sys.argv[1:] else 500,
    seed=1,
)

# sigma2 means something else under the other process.
table = result.table().query("process == estimator or parameter != 'sigma2'")
print(table[["truth", "mean", "bias_percent", "mcsd", "mse", "coverage", "n_warned"]].round(3).to_string())
print(f"\n{result.n_failed} fits failed.")

figure, axes = plt.subplots(1, 3, figsize=(13, 2.6), layout="constrained")
for name, ax in zip(("t", "arm", "var(Intercept)"), axes, strict=True):
    lc.plot.coverage(result, name, ax=ax)
figure.savefig("latent_process.png", dpi=80)
