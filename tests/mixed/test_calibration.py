"""Simulation-based calibration of the mixed model's sampler."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.calibration import assert_uniform_ranks, compute_ranks
from support.dense_reference import DenseReference

import longcop as lc
from longcop.priors import Gamma, HalfT, InverseGamma, LogNormal, Normal, Uniform

# Each prior is paired with the equivalent SciPy distribution, from which the true value is drawn.
COMMON_PRIORS = {
    "Intercept": (Normal(1, 2), stats.norm(1, 2)),
    "x": (Normal(0, 0.3), stats.norm(0, 0.3)),
    "t": (Normal(-1, 1), stats.norm(-1, 1)),
    "sd(Intercept)": (Normal(0, 1), stats.halfnorm()),
}
NUGGET_PRIOR = {"var(nugget)": (InverseGamma(3, 0.5), stats.invgamma(3, scale=0.5))}
SERIAL_PRIORS = {
    "iou": {
        **NUGGET_PRIOR,
        "sigma2": (InverseGamma(2, 1), stats.invgamma(2)),
        "alpha": (LogNormal(0, 1.2), stats.lognorm(1.2)),
    },
    "convolution": {
        **NUGGET_PRIOR,
        "sigma2": (Gamma(1.5, 2), stats.gamma(1.5, scale=0.5)),
        "width": (Uniform(1, 4), stats.uniform(1, 3)),
    },
    "ar1": {"sd(residual)": (HalfT(1, 1), stats.halfcauchy()), "rho": (Uniform(-1, 1), stats.uniform(-1, 2))},
}


def simulate_ranks(serial, seed):
    rng, priors = np.random.default_rng(seed), COMMON_PRIORS | SERIAL_PRIORS[serial]
    truth = pd.Series(
        {
            name.replace("sd(", "var("): distribution.rvs(random_state=rng) ** (1 + name.startswith("sd("))
            for name, (_, distribution) in priors.items()
        }
    )
    subject, visit = np.divmod(np.arange(15 * 5), 5)
    t = visit + (serial != "ar1") * rng.uniform(size=len(visit))
    frame = pd.DataFrame({"id": subject, "t": t, "x": rng.normal(size=len(t)), "y": 0.0})
    reference = DenseReference(frame, "x + t", "1", serial=serial, nugget=serial != "ar1")
    effects = np.sqrt(truth["var(Intercept)"]) * rng.normal(size=(15, 1))
    cholesky_factors = np.linalg.cholesky(
        reference.build_reported_covariances(truth.mask(truth.index == "var(Intercept)", 0))
    )
    errors = effects + np.einsum("sij,sj->si", cholesky_factors, rng.normal(size=(15, 5)))
    frame["y"] = reference.x @ truth.to_numpy()[:3] + errors.ravel()

    longcop_priors = {name: prior for name, (prior, _) in priors.items()}
    posterior = lc.MixedModel(**reference.specification).sample(frame, priors=longcop_priors, seed=rng, threads=1)
    draws = {name: posterior.draws[name] for name in truth.index}
    truth["first effect"], draws["first effect"] = (
        effects[0, 0],
        posterior.draw_effects(draws=25, seed=rng)["Intercept"][..., 0],
    )
    return compute_ranks(truth, draws)


@pytest.mark.slow
@pytest.mark.calibration
@pytest.mark.parametrize("serial", SERIAL_PRIORS)
def test_posterior_ranks_are_uniform(serial):
    assert_uniform_ranks(simulate_ranks, serial, 4000)
