"""Maximum likelihood, against a brute-force search."""

import numpy as np
import pytest
from scipy import optimize, special

from longcop.copulas import Clayton, Frank, Gaussian, Gumbel, Joe, StudentT


def maximize_llf_by_grid_search(family, u, v, **options):
    def compute_loss(tau):
        return -family.from_tau(tau, **options).logpdf(u, v).sum()

    taus = np.tanh(np.linspace(0 if family in (Clayton, Gumbel, Joe) else -4.9, 4.9, 150))
    best_index = np.argmin([compute_loss(tau) for tau in taus])
    bounds = taus[max(best_index - 1, 0)], taus[min(best_index + 1, len(taus) - 1)]
    return -min(
        compute_loss(taus[best_index]),
        optimize.minimize_scalar(compute_loss, bounds=bounds, options={"xatol": 1e-12}).fun,
    )


@pytest.mark.parametrize("family", [Gaussian, StudentT, Clayton, Frank, Gumbel, Joe])
@pytest.mark.parametrize("seed", range(12))
def test_fit_reaches_maximum_on_misspecified_data(family, seed):
    rng = np.random.default_rng(seed)
    rho = np.tanh(rng.normal(0.3, 1.2))
    normal_scores = rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], rng.choice([5, 60, 900, 9000]))
    normal_scores *= rng.choice([0.3, 1, 1.5])  # Under-dispersed scores give the elliptical families two local maxima.
    normal_scores[0] = rng.choice([-7, 7], 2) if seed % 3 == 0 else normal_scores[0]
    u, v = special.ndtr(normal_scores.T)
    options = {"df": 3} if family is StudentT else {}
    assert family.fit(u, v, **options).logpdf(u, v).sum() > maximize_llf_by_grid_search(family, u, v, **options) - 1e-6


@pytest.mark.parametrize("true_copula", [StudentT(0.6, 2), StudentT(-0.2, 9), Gaussian(0.5), Clayton(2)], ids=repr)
def test_estimated_df_llf_is_at_least_fixed_df_llf(true_copula):
    u, v = true_copula.rvs(1500, random_state=2).T
    max_fixed_df_llf = max(StudentT.fit(u, v, df=df).logpdf(u, v).sum() for df in np.geomspace(1, 1000, 40))
    assert StudentT.fit(u, v).logpdf(u, v).sum() > max_fixed_df_llf - 1e-6


def test_rotated_fit_matches_fit_to_reflected_data():
    u, v = Gumbel(2.2).rvs(3000, random_state=4).T
    assert Gumbel.fit(1 - u, v, rotation=90).theta == pytest.approx(Gumbel.fit(u, v).theta, rel=1e-6)


def test_fit_reaches_parameter_bounds():
    u = np.linspace(0.01, 0.99, 50)
    assert (Clayton.fit(u, 1 - u).theta, Gumbel.fit(u, 1 - u).theta) == (0, 1)
    assert (Gaussian.fit(u, u).tau, Gaussian.fit(u, 1 - u).tau) == pytest.approx((0.9999, -0.9999))
