"""Copula functions compared with arbitrary-precision reference implementations."""

from functools import cache

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats
from support import exact_copulas as exact

import longcop as lc
from longcop.copulas import Clayton, Frank, Gaussian, Gumbel, Joe, StudentT

TAUS = [1e-9, 1e-3, 0.3, 0.8, 0.99]
NORMAL_SCORES = [-40, -39.9, -17, -5.2, -1, -1e-3, 0, 0.4, 0.41, 3, 8.3, 25, 39.99, 40]
UNIFORMS = [1e-310, 1e-40, 1e-7, 0.02, 0.5, 0.5001, 0.8, 1 - 1e-5, 1 - 2**-53]
INTERIOR_POINTS = [1e-9, 1e-4, 0.03, 0.3, 0.5, 0.51, 0.9, 1 - 1e-7]
ARCHIMEDEAN = [family.from_tau(tau) for family in (Clayton, Frank, Gumbel, Joe) for tau in TAUS]
ARCHIMEDEAN += [Frank.from_tau(-tau) for tau in TAUS]
ELLIPTICAL_TAUS = [-0.99, -0.4, 0, 1e-9, 0.6, 0.99]


def evaluate_on_grid(points, function):
    return np.array([[float(function(a, b)) for b in points] for a in points])


def make_grid(points):
    return np.meshgrid(points, points, indexing="ij")


@cache
def to_exact_uniform(z):
    with mp.workdps(700):
        return mp.ncdf(z)


@cache
def to_exact_normal_score(u):
    with mp.workdps(50):
        return exact.normal_ppf(mp.mpf(u))


@pytest.mark.parametrize("copula", ARCHIMEDEAN, ids=repr)
def test_archimedean_logpdf_matches_mpmath(copula):
    def compute_exact_logpdf(u, v):
        return mp.log(exact.evaluate_archimedean(copula.name, mp.mpf(u), mp.mpf(v), mp.mpf(copula.theta))[2])

    with mp.workdps(600):
        expected_at_scores = evaluate_on_grid([to_exact_uniform(z) for z in NORMAL_SCORES], compute_exact_logpdf)
        expected_at_uniforms = evaluate_on_grid(UNIFORMS, compute_exact_logpdf)
    assert_allclose(copula.logpdf_scores(*make_grid(NORMAL_SCORES)), expected_at_scores, rtol=1e-10, atol=1e-10)
    assert_allclose(copula.logpdf(*make_grid(UNIFORMS)), expected_at_uniforms, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("tau", ELLIPTICAL_TAUS)
def test_gaussian_logpdf_matches_mpmath(tau):
    copula = Gaussian.from_tau(tau)
    with mp.workdps(50):

        def compute_exact_logpdf(x, y):
            return exact.gaussian_logpdf(mp.mpf(x), mp.mpf(y), mp.mpf(copula.theta))

        expected_at_scores, expected_at_uniforms = (
            evaluate_on_grid(NORMAL_SCORES, compute_exact_logpdf),
            evaluate_on_grid([*map(to_exact_normal_score, UNIFORMS)], compute_exact_logpdf),
        )
    assert_allclose(copula.logpdf_scores(*make_grid(NORMAL_SCORES)), expected_at_scores, rtol=1e-10, atol=1e-10)
    assert_allclose(copula.logpdf(*make_grid(UNIFORMS)), expected_at_uniforms, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("df", [0.1, 0.7, 1, 2, 4.5, 30, 1000])
def test_t_logpdf_matches_mpmath(df):
    with mp.workdps(50):
        nu = mp.mpf(df)
        score_quantiles = [exact.normal_score_to_t_quantile(mp.mpf(z), nu) for z in NORMAL_SCORES]
        uniform_quantiles = [exact.normal_score_to_t_quantile(mp.chop(to_exact_normal_score(u)), nu) for u in UNIFORMS]
        for tau in ELLIPTICAL_TAUS:
            copula = StudentT.from_tau(tau, df=df)

            def compute_exact_logpdf(x, y, rho=mp.mpf(copula.theta)):  # noqa: B008
                return exact.t_logpdf(x, y, rho, nu)

            assert_allclose(
                copula.logpdf_scores(*make_grid(NORMAL_SCORES)),
                evaluate_on_grid(score_quantiles, compute_exact_logpdf),
                1e-10,
                1e-10,
            )
            assert_allclose(
                copula.logpdf(*make_grid(UNIFORMS)),
                evaluate_on_grid(uniform_quantiles, compute_exact_logpdf),
                1e-10,
                1e-10,
            )


def test_t_logpdf_converges_to_gaussian_for_large_df():
    points = make_grid(np.linspace(-6, 6, 9))
    assert_allclose(StudentT(0.5, 1e9).logpdf_scores(*points), Gaussian(0.5).logpdf_scores(*points), atol=1e-5)


@pytest.mark.parametrize("copula", ARCHIMEDEAN, ids=repr)
def test_archimedean_cdf_and_hfunc_match_mpmath(copula):
    with mp.workdps(300):
        theta = mp.mpf(copula.theta)
        expected_cdf, expected_hfunc = (
            evaluate_on_grid(
                INTERIOR_POINTS,
                lambda u, v, i=i: exact.evaluate_archimedean(copula.name, mp.mpf(u), mp.mpf(v), theta)[i],
            )
            for i in (0, 1)
        )
    assert_allclose(copula.cdf(*make_grid(INTERIOR_POINTS)), expected_cdf, rtol=1e-10, atol=1e-300)
    assert_allclose(copula.hfunc(*make_grid(INTERIOR_POINTS)), expected_hfunc, rtol=1e-10, atol=1e-300)


@pytest.mark.parametrize("df", [0.5, 1, 2, 4, 4.5, 7, 60, 200, None])
@pytest.mark.parametrize("rho", [-0.999, -0.75, -0.3, 0.75, 0.9999])
def test_elliptical_cdf_and_hfunc_match_reference_formulas(rho, df):
    """The reference CDF uses Plackett's identity, integrating over the correlation from a Frechet bound."""
    copula = StudentT(rho, df) if df else Gaussian(rho)
    points = [1e-4, 0.03, 0.3, 0.5, 0.51, 0.9, 0.999]
    u, v = make_grid(points)
    x = stats.t.ppf(u, df) if df else special.ndtri(u)
    y = x.T

    def evaluate_integrand(angle):
        quadratic_form = ((x - y) / np.sin(angle)) ** 2 + 2 * x * y / (1 + np.cos(angle))
        return (1 + quadratic_form / df) ** (-df / 2) if df else np.exp(-quadratic_form / 2)

    integral = integrate.quad_vec(evaluate_integrand, 0, np.arccos(rho), epsabs=1e-13, epsrel=1e-13)[0]
    assert_allclose(copula.cdf(u, v), np.minimum(u, v) - integral / (2 * np.pi), rtol=0, atol=1e-12)
    residual = (y - rho * x) / np.sqrt(1 - rho**2)
    expected_hfunc = stats.t.cdf(residual * np.sqrt((df + 1) / (df + x * x)), df + 1) if df else special.ndtr(residual)
    assert_allclose(copula.hfunc(u, v), expected_hfunc, rtol=1e-8, atol=1e-300)


@pytest.mark.parametrize(
    "copula",
    [*ARCHIMEDEAN, Gaussian(-0.9), StudentT(0.3, 0.6), StudentT(-0.95, 7), Clayton(3, rotation=270)],
    ids=repr,
)
def test_hinv_inverts_hfunc(copula):
    u, p = make_grid([1e-5, 0.03, 0.3, 0.5, 0.9, 0.999])
    assert_allclose(copula.hfunc(u, copula.hinv(u, p)), p, rtol=1e-6, atol=1e-10)


@pytest.mark.parametrize(
    "copula",
    [*(family.from_tau(tau) for family in (Clayton, Frank, Gumbel, Joe, Gaussian) for tau in (0.01, 0.5, 0.9))]
    + [StudentT(rho, df) for rho, df in [(0.9, 0.3), (0.5, 1), (-0.885, 2), (0.99, 5), (0.4, 500)]],
    ids=repr,
)
def test_rank_correlations_match_numerical_integrals(copula):
    # A tanh-sinh rule on each of the four triangles between the diagonals, where the copula is smooth.
    t = np.linspace(-2.9, 2.9, 140)
    node = special.expit(np.pi * np.sinh(t))
    weight = node * (1 - node) * np.pi * np.cosh(t) * (t[1] - t[0])
    edge_distance = node[:, None] / 2
    edge_position = edge_distance + (1 - 2 * edge_distance) * node
    area_weights = weight[:, None] / 2 * (1 - 2 * edge_distance) * weight
    triangles = [
        (edge_distance, edge_position),
        (edge_position, edge_distance),
        (1 - edge_distance, edge_position),
        (edge_position, 1 - edge_distance),
    ]
    spearman = 12 * sum((copula.cdf(u, v) * area_weights).sum() for u, v in triangles) - 3
    tau = 1 - 4 * sum((copula.hfunc(u, v) * copula.hfunc(v, u) * area_weights).sum() for u, v in triangles)
    assert (copula.tau, copula.spearman) == pytest.approx((tau, spearman), abs=2e-7)


@pytest.mark.parametrize(
    "copula",
    [Clayton(2), Clayton(2, rotation=180), Gumbel(3), Gumbel(3, rotation=90), Joe(2), StudentT(0.6, 1.5), Frank(4)],
    ids=repr,
)
def test_tail_dependence_matches_diagonal_limit(copula):
    t = 2.0**-24
    upper = (copula.cdf(1 - t, 1 - t) - 1 + 2 * t) / t
    assert (copula.tail_lower, copula.tail_upper) == pytest.approx((copula.cdf(t, t) / t, upper), abs=0.015)


@pytest.mark.parametrize("order", [1, 2, 3, 7, 20])
def test_debye_matches_mpmath_quadrature(order):
    points = [-200, -3, -1e-5, 1e-12, 0.7, 2, 2.001, 6.9, 19, 21, 90, 5000]
    with mp.workdps(30):
        breakpoints = [0, *np.geomspace(1e-4, 1, 17)]
        expected = [
            float(
                order
                * mp.quad(lambda s, x=x: (s * max(x, 1)) ** order * x / mp.expm1(s * x), breakpoints)
                / mp.mpf(max(x, 1)) ** order
            )
            for x in points
        ]
    assert_allclose(lc.special.debye(order, points), expected, rtol=1e-13)
    assert list(lc.special.debye(order, [0, np.inf, -np.inf])) == [1, 0, np.inf]
