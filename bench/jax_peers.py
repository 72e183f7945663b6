"""The marker models with latent values marginalised analytically, for NumPyro and for a gradient optimiser."""

import os
import time

os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from harness import time_call
from numpyro import distributions
from scipy import optimize

jax.config.update("jax_enable_x64", True)
KNOTS = np.linspace(-0.1, 1.2, 5)


def to_arrays(frame):
    """Return t, x and y as subject-by-visit arrays. Common times are stored once, to share one factorisation."""
    t, arm, y = (frame[name].to_numpy().reshape(frame.id.nunique(), -1) for name in ("t", "arm", "y"))
    return t[0] if (t == t[0]).all() else t, np.stack([np.ones_like(t), t, arm], axis=-1), y


def compute_covariance(process, t, intercept, nugget, sigma2, rate):
    s, u = t[..., :, None], t[..., None, :]
    if process == "iou":
        numerator = (
            2 * rate * jnp.minimum(s, u) + jnp.exp(-rate * s) + jnp.exp(-rate * u) - 1 - jnp.exp(-rate * abs(s - u))
        )
        process_covariance = numerator / (2 * rate**3)
    elif process == "brownian":
        process_covariance = jnp.minimum(s, u)
    else:
        basis = jnp.exp(-(((s - KNOTS) / rate) ** 2) / 2)
        process_covariance = basis @ jnp.swapaxes(basis, -1, -2)
    return intercept + sigma2 * process_covariance + nugget * jnp.eye(t.shape[-1])


def sample_with_nuts(frame, process, estimate_rate, chains, draws):
    """Return the CPU seconds and the draws under `sampling.PRIORS`."""
    t, x, y = to_arrays(frame)

    def define_model():
        beta = numpyro.sample("beta", distributions.Normal(0, 100).expand([3]))
        variances = numpyro.sample("variances", distributions.InverseGamma(0.01, 0.01).expand([3]))
        rate = numpyro.sample("rate", distributions.LogNormal(0.5, 1)) if estimate_rate else 1.0
        numpyro.sample(
            "y", distributions.MultivariateNormal(x @ beta, compute_covariance(process, t, *variances, rate)), obs=y
        )

    return run_nuts(define_model, ("beta", "variances", "rate"), chains, 300, draws)


def run_nuts(model, names, chains, warmup, draws, **options):
    """Return the CPU seconds, excluding compilation, and the draws by parameter and chain."""

    def run_chain(key):
        kernel = numpyro.infer.NUTS(model, dense_mass=True, **options)
        sampler = numpyro.infer.MCMC(kernel, num_warmup=warmup, num_samples=draws, progress_bar=False)
        sampler.run(key)
        samples = sampler.get_samples()
        return jnp.column_stack([samples[name] for name in names if name in samples]).T

    keys = jax.random.split(jax.random.key(1), chains)
    compiled = jax.jit(run_chain).lower(keys[0]).compile()
    start = time.process_time()
    samples = np.stack([compiled(key) for key in keys], axis=1)
    return time.process_time() - start, samples


def fit_reml(frame, process):
    """Return the seconds, excluding compilation, and the REML log-likelihood that L-BFGS reaches."""
    t, x, y = to_arrays(frame)
    columns, df = np.dstack([x, y]), y.size - 3

    @jax.jit
    @jax.value_and_grad
    def compute_loss(log_parameters):
        cholesky_factor = jnp.linalg.cholesky(
            compute_covariance(process, t, jnp.exp(log_parameters[0]), 1.0, *jnp.exp(log_parameters[1:]))
        )
        whitened = jax.scipy.linalg.solve_triangular(cholesky_factor, columns, lower=True).reshape(-1, 4)
        pivots = jnp.log(jnp.diag(jnp.linalg.cholesky(whitened.T @ whitened)))
        half_log_determinant = jnp.log(jnp.diagonal(cholesky_factor, axis1=-2, axis2=-1)).sum()
        return half_log_determinant + pivots[:3].sum() + df * (pivots[3] + (1 + jnp.log(2 * jnp.pi / df)) / 2)

    seconds, optimum = time_call(
        lambda: optimize.minimize(compute_loss, np.zeros(3), jac=True, method="L-BFGS-B", tol=1e-11)
    )
    return seconds, -optimum.fun
