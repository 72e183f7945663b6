"""Posterior predictive quantities, compared with each draw's dense normal distribution."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support.dense_reference import DenseReference
from support.designs import simulate_panel

import longcop as lc

FRAME = simulate_panel(np.random.default_rng(1), 30, times=range(6), keep_probability=0.9, rho=0.6)
HELD_OUT = (FRAME.id < 2) & (FRAME.t % 3 == 2) | (FRAME.id == 2)
NEW_ROWS = FRAME[HELD_OUT].sample(frac=1, random_state=1)
MODELS = [
    {"random": "1 + t"},
    {"random": "1", "serial": "cs", "variance_by": True},
    {"random": "1", "serial": "ar1", "nugget": True},
    {"random": "0 + x", "serial": "toeplitz", "nugget": True},
    {"random": "1", "serial": "brownian", "nugget": True},
    {"random": "0 + x", "serial": "matern32", "nugget": True, "variance_by": True},
    {"random": "1 + x", "serial": "iou", "nugget": True, "variance_by": True},
    {"random": "1", "serial": "convolution", "nugget": True},
]


@pytest.fixture(scope="module", params=MODELS, ids=str)
def posterior_case(request):
    """Return the reference, the posterior, and the parameters and covariances of 100 draws per chain."""
    reference = DenseReference(FRAME, "x + t", **request.param)
    posterior = lc.MixedModel(**reference.specification).sample(FRAME[~HELD_OUT], draws=2000, seed=1)
    draws = pd.DataFrame({name: values[:, ::20].ravel() for name, values in posterior.draws.items()})
    return (
        reference,
        posterior,
        [(row.to_numpy()[:3], row, reference.build_reported_covariances(row)) for _, row in draws.iterrows()],
    )


def compute_conditional_moments(reference, subject, beta, subject_covariances):
    """Return the held-out row indices, and their mean and covariance conditional on the subject's other rows."""
    rows = reference.rows[subject][reference.row_mask[subject]]
    is_held_out, v = HELD_OUT.to_numpy()[rows], subject_covariances[subject][: len(rows), : len(rows)]
    weights = np.linalg.solve(v[np.ix_(~is_held_out, ~is_held_out)], v[np.ix_(~is_held_out, is_held_out)]).T
    mean = reference.x[rows[is_held_out]] @ beta + weights @ (
        reference.y[rows[~is_held_out]] - reference.x[rows[~is_held_out]] @ beta
    )
    return rows[is_held_out], mean, v[np.ix_(is_held_out, is_held_out)] - weights @ v[np.ix_(~is_held_out, is_held_out)]


def assert_standard_normal(whitened):
    n, size = np.shape(whitened)
    assert_allclose(np.mean(whitened, axis=0), 0, atol=4 / np.sqrt(n))
    assert_allclose(np.atleast_2d(np.cov(whitened, rowvar=False)), np.eye(size), atol=5.5 / np.sqrt(n))


def test_quantiles_match_mixture_over_draws(posterior_case):
    reference, posterior, draws = posterior_case
    probabilities = [1e-6, 0.25, 0.5, 0.975]
    quantiles = posterior.predict(NEW_ROWS.drop(columns="y"), probabilities, draws=100)
    assert (quantiles.index.equals(NEW_ROWS.index), list(quantiles)) == (True, probabilities)
    for subject in range(3):
        rows, means, covariances = zip(
            *(compute_conditional_moments(reference, subject, beta, v) for beta, _, v in draws), strict=True
        )
        normals = stats.norm(np.array(means)[..., None], np.sqrt(np.einsum("dii->di", covariances))[..., None])
        assert_allclose(
            normals.cdf(quantiles.loc[rows[0]].to_numpy()).mean(axis=0), [probabilities] * len(rows[0]), rtol=1e-6
        )
    assert_allclose(posterior.predict(NEW_ROWS, population=True), posterior.predict(NEW_ROWS.assign(id=-1)))


def test_paths_match_conditional_distribution(posterior_case):
    reference, posterior, draws = posterior_case
    paths = np.stack(
        [posterior.draw_paths(NEW_ROWS, draws=100, seed=seed).reshape(400, -1) for seed in range(8)], axis=1
    )
    whitened = []
    for (beta, variances, subject_covariances), path_draws in zip(draws, paths, strict=True):
        # A path excludes white noise: the nugget, or the independent part of the residual errors.
        whitened_blocks = []
        for subject in range(3):
            rows, mean, covariance = compute_conditional_moments(reference, subject, beta, subject_covariances)
            if reference.nugget:
                ratio = variances.get("var(residual)[b]", 1) / variances.get("var(residual)[a]", 1)
                ratio = variances.get("variance ratio[b]", ratio) if subject % 2 else 1
                covariance = covariance - variances["var(nugget)"] * ratio * np.eye(len(rows))
            elif reference.serial == "cs":
                noise_variance = variances[f"var(residual)[{'ab'[subject % 2]}]"] * (1 - variances["rho"])
                covariance = covariance - noise_variance * np.eye(len(rows))
            else:
                effects, effect_covariance = compute_effect_moments(
                    reference, subject, beta, variances, subject_covariances
                )
                mean, covariance = (
                    reference.x[rows] @ beta + reference.z[rows] @ effects,
                    reference.z[rows] @ effect_covariance @ reference.z[rows].T,
                )
            eigenvalues, eigenvectors = np.linalg.eigh(covariance)
            component_count = min(len(rows), 2 if reference.nugget else len(reference.effect_names))
            whitened_blocks.append(
                (path_draws[:, NEW_ROWS.index.get_indexer(rows)] - mean)
                @ eigenvectors[:, -component_count:]
                / np.sqrt(eigenvalues[-component_count:])
            )
        whitened.append(np.hstack(whitened_blocks))
    assert_standard_normal(np.vstack(whitened))


def compute_effect_moments(reference, subject, beta, variances, subject_covariances):
    rows = reference.rows[subject][reference.row_mask[subject]]
    is_observed, g = ~HELD_OUT.to_numpy()[rows], reference.build_reported_effect_covariance(variances)
    z, v = (
        reference.z[rows[is_observed]],
        subject_covariances[subject][: len(rows), : len(rows)][np.ix_(is_observed, is_observed)],
    )
    weights = g @ np.linalg.solve(v, z).T
    return weights @ (reference.y[rows[is_observed]] - reference.x[rows[is_observed]] @ beta), g - weights @ z @ g


def test_effects_match_conditional_distribution(posterior_case):
    reference, posterior, draws = posterior_case
    effect_draws = posterior.draw_effects(draws=100, seed=1)
    assert list(effect_draws) == reference.effect_names
    whitened = []
    for (beta, variances, subject_covariances), effects in zip(
        draws, np.stack([*effect_draws.values()], -1).reshape(400, 29, -1), strict=True
    ):
        for index, subject in enumerate(posterior.subjects[:10]):
            mean, effect_covariance = compute_effect_moments(reference, subject, beta, variances, subject_covariances)
            whitened.append(np.linalg.solve(np.linalg.cholesky(effect_covariance), effects[index] - mean))
    assert_standard_normal(whitened)


def test_subject_log_likelihood_matches_marginal_density(posterior_case):
    reference, posterior, draws = posterior_case
    log_likelihoods = posterior.to_arviz().log_likelihood["y"]
    beta, _, subject_covariances = draws[101]
    for subject in (3, 29):
        rows = reference.rows[subject][reference.row_mask[subject]]
        expected = stats.multivariate_normal.logpdf(
            reference.y[rows], reference.x[rows] @ beta, subject_covariances[subject][: len(rows), : len(rows)]
        )
        assert log_likelihoods.sel(chain=1, draw=20, subject=subject).item() == pytest.approx(expected, abs=1e-8)


def test_invalid_prediction_arguments_raise_descriptive_error():
    posterior = lc.MixedModel("y ~ x + (1 | id)", time="t", serial="iou").sample(FRAME, draws=1000, seed=1)
    with pytest.raises(lc.ModelError, match="between 0 and 1"):
        posterior.predict(NEW_ROWS, [25, 75])
    with pytest.raises(lc.ModelError, match="draws must be"):
        posterior.draw_effects(draws=1001)
    with pytest.raises(lc.ModelError, match="over 4 GB"):
        posterior.draw_paths(FRAME.sample(200_000, replace=True))
    for method in (posterior.predict, posterior.draw_paths):
        with pytest.raises(lc.DataError, match=r"Row 7 of the new data.*origin"):
            method(pd.DataFrame({"id": [5, 1], "x": 0, "t": [-1, 1]}, index=[7, 8]))
        assert np.size(method(NEW_ROWS[:0])) == 0
