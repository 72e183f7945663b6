"""The default median model and its priors in NumPyro, with the subjects' outlier indicators marginalised."""

import jax.numpy as jnp
import numpy as np
import numpyro
from jax.scipy import special
from jax_peers import run_nuts
from numpyro import distributions
from scipy import optimize, stats

INTERVAL_COUNT, ALPHA = 8, 8


def evaluate_base_measure(u, array_module=jnp):
    """Return the density and survival function of the heavy-tailed base measure at `u`."""
    root, tail_survival = array_module.sqrt(2.25 + u**2), 3 / (3 + u)
    complement = 2.25 / (root * (root + u))
    return 0.99 * (1.5 / root) ** 5 + 0.01 / 3 * tail_survival**2, 0.99 * complement**2 * (
        3 - complement
    ) / 2 + 0.01 * tail_survival


def compute_partition_edge(probability):
    return optimize.brentq(lambda u: 1 - probability - np.dot([u, 1], evaluate_base_measure(u, np)), 0, 1e6)


EDGES = np.array([0, *map(compute_partition_edge, np.arange(1, INTERVAL_COUNT) / INTERVAL_COUNT), np.inf])


def compute_magnitude_distribution(u, weights):
    """Return the density and survival function of the absolute error at `u`."""
    edge_densities, scaled_weights, interval_index = (
        evaluate_base_measure(EDGES, np)[0],
        INTERVAL_COUNT * jnp.asarray(weights),
        (u[..., None] >= EDGES[1:-1]).sum(-1),
    )

    def sum_following(values):
        return jnp.cumsum(values[::-1])[::-1] - values

    density_offset = (sum_following(-scaled_weights * np.diff(edge_densities)) - scaled_weights * edge_densities[1:])[
        interval_index
    ]
    mass_offset = (sum_following(weights) - scaled_weights * (1 - np.arange(1, INTERVAL_COUNT + 1) / INTERVAL_COUNT))[
        interval_index
    ]
    density, survival = evaluate_base_measure(u)
    return density_offset + scaled_weights[interval_index] * density, mass_offset - density_offset * u + scaled_weights[
        interval_index
    ] * survival


def compute_subject_log_likelihoods(
    e, lags, log_gamma, smoothing_width, curvature, tail_parameter, weights, log_range, nugget
):
    tail_squared, kappa, x = tail_parameter**2, jnp.tanh(log_gamma), 1 + curvature * e
    at_zero, absolute_sum = 1 + jnp.sqrt(1 + tail_squared), jnp.abs(x) + jnp.sqrt(x**2 + tail_squared)
    ratio = at_zero * jnp.where(x < 0, absolute_sum / tail_squared, 1 / absolute_sum)
    v = 0.01 * e + 0.99 / curvature * (tail_squared / 4 / at_zero * (1 - ratio**2) - at_zero / 2 * jnp.log(ratio))
    root = jnp.sqrt(v**2 + smoothing_width**2)
    density, survival = compute_magnitude_distribution(jnp.abs(v - kappa * (root - smoothing_width)), weights)
    z = -jnp.sign(e) * special.ndtri(jnp.clip(survival / 2, 1e-200, 0.5))
    total = (jnp.log(density * (1 - kappa * v / root) * (0.01 + 0.99 * ratio)) + z**2 / 2).sum(-1)
    mean, cov, decays = 0, 0, jnp.exp(-lags * jnp.exp(-log_range))
    for visit in range(e.shape[-1]):
        decay = decays[:, visit]
        mean, cov = decay * mean, decay**2 * cov + (1 - nugget) * (1 - decay**2)
        innovation, variance = z[..., visit] - mean, cov + nugget
        total -= (innovation**2 / variance + jnp.log(variance)) / 2
        mean, cov = mean + cov / variance * innovation, cov * nugget / variance
    return total


def sample_with_nuts(frame, x, chains, draws):
    """Return the CPU seconds and the draws of the regression, scale and correlation parameters."""
    y, t = frame.y.to_numpy(), frame.t.to_numpy().reshape(-1, 5)
    l1_estimate = -optimize.linprog(-y, A_eq=x.T, b_eq=np.zeros(x.shape[1]), bounds=(-1, 1)).eqlin.marginals
    residuals, to_beta = y - x @ l1_estimate, np.linalg.inv(np.linalg.qr(x, mode="r")) * np.sqrt(len(y))
    side_scales = np.array([np.median(side * residuals[side * residuals > 1e-6]) for side in (1, -1)]) / np.log(2)
    w, lags = stats.zscore(frame[["x", "z", "t"]].to_numpy()), np.diff(t, prepend=-1e4)
    low, high, columns = np.log(np.median(lags[:, 1:]) / 10), np.log(10 * np.ptp(t, axis=1).max()), x @ to_beta

    def define_model():
        theta = numpyro.sample("theta", distributions.Normal(0, 100 * residuals.std()).expand([x.shape[1]]))
        numpyro.deterministic("beta", l1_estimate + to_beta @ theta)
        log_scale = numpyro.sample("log_sigma", distributions.Normal(np.log(stats.hmean(side_scales)), 0.5))
        log_scale = (log_scale + w @ numpyro.sample("delta", distributions.Normal().expand([3]))).reshape(t.shape)
        shape = (
            numpyro.sample("log_gamma", distributions.Normal(0, 1.25)),
            len(y) ** -0.5 + numpyro.sample("bend", distributions.Beta(2, 2)) / 2,
            numpyro.sample("curve", distributions.Normal(0, 2)),
            0.01 * 50 ** numpyro.sample("softness", distributions.Beta(2, 1)),
            numpyro.sample("weights", distributions.Dirichlet(np.full(INTERVAL_COUNT, ALPHA / INTERVAL_COUNT))),
            numpyro.sample("log_range", distributions.Normal((low + high) / 2, (high - low) / 3.92)),
            numpyro.sample("nugget", distributions.Uniform()),
        )
        outlier_probability = numpyro.sample("share", distributions.Beta(1, 9)) / 2
        log_ratio = numpyro.sample("log_ratio", distributions.TruncatedNormal(np.log(4), 0.7, low=np.log(2)))
        log_scale = jnp.stack([log_scale, log_scale + log_ratio])
        log_likelihoods = compute_subject_log_likelihoods(
            (residuals - columns @ theta).reshape(t.shape) * jnp.exp(-log_scale), lags, *shape
        )
        log_likelihoods = (
            log_likelihoods - log_scale.sum(-1) + jnp.log(jnp.array([[1 - outlier_probability], [outlier_probability]]))
        )
        numpyro.factor("y", jnp.logaddexp(*log_likelihoods).sum())

    # With random initial values, some chains do not reach the posterior mode.
    initial_values = {
        "theta": np.zeros(x.shape[1]),
        "delta": np.zeros(3),
        "log_sigma": np.log(stats.hmean(side_scales)),
    }
    initial_values |= {
        "log_gamma": 0.0,
        "curve": 0.5,
        "bend": 0.5,
        "softness": 0.7,
        "weights": np.full(INTERVAL_COUNT, 1 / INTERVAL_COUNT),
    }
    initial_values |= {"log_range": (low + high) / 2, "nugget": 0.3, "share": 0.1, "log_ratio": np.log(4)}
    init_strategy = numpyro.infer.init_to_value(values=initial_values)
    return run_nuts(
        define_model,
        ("beta", "delta", "log_range", "nugget"),
        chains,
        500,
        draws,
        init_strategy=init_strategy,
        max_tree_depth=7,
    )
