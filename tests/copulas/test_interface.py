"""Output shapes, boundary values, rotations, random draws and input validation."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import longcop as lc
from longcop.copulas import Clayton, Frank, Gaussian, Gumbel, Joe, StudentT

COPULAS = [Gaussian(-0.6), StudentT(0.4, 3.3), StudentT(-0.7, 3), Frank(-5), Frank(8)]
COPULAS += [family(2.5, rotation=angle) for family in (Clayton, Gumbel, Joe) for angle in (0, 90, 180, 270)]
INDEPENDENT = [Gaussian(0), Clayton(0), Clayton(1e-320, rotation=90), Frank(0), Gumbel(1, rotation=180), Joe(1)]
METHODS = ["logpdf", "pdf", "cdf", "hfunc", "hinv"]
parametrize_copulas = pytest.mark.parametrize("copula", COPULAS, ids=repr)


@parametrize_copulas
def test_hfunc_and_pdf_match_finite_differences(copula):
    u, v = np.random.default_rng(1).uniform(0.05, 0.95, (2, 200))
    step = 1e-5
    assert_allclose((copula.cdf(u + step, v) - copula.cdf(u - step, v)) / (2 * step), copula.hfunc(u, v), atol=1e-7)
    assert_allclose((copula.hfunc(u, v + step) - copula.hfunc(u, v - step)) / (2 * step), copula.pdf(u, v), atol=1e-5)
    assert_allclose(copula.logpdf_scores(special.ndtri(u), special.ndtri(v)), copula.logpdf(u, v), atol=1e-11)


@pytest.mark.parametrize(("angle", "point"), [(90, (0.9, 0.35)), (180, (0.9, 0.65)), (270, (0.1, 0.65))])
def test_rotation_reflects_expected_axes(angle, point):
    assert Gumbel(2, rotation=angle).pdf(0.1, 0.35) == pytest.approx(Gumbel(2).pdf(*point))


@pytest.mark.parametrize("copula", COPULAS + INDEPENDENT, ids=repr)
def test_boundary_arguments_produce_no_nan(copula):
    points = np.array([0, 5e-324, 1e-200, 1e-9, 0.3, 0.5, 1 - 2**-53, 1])
    u, v = np.meshgrid(points, points, indexing="ij")
    for method in METHODS:
        values = getattr(copula, method)(u, v)
        assert not np.isnan(values).any(), method
        scalar_values = np.vectorize(getattr(copula, method))(u, v)
        assert_allclose(values, scalar_values, rtol=1e-11, atol=1e-15 if method == "cdf" else 1e-100, err_msg=method)
    assert_array_equal(copula.cdf(points, 1), points)
    assert_array_equal(copula.cdf(0, points), 0)
    for method in (copula.hfunc, copula.hinv):
        assert_array_equal(method(u, v)[:, [0, -1]], v[:, [0, -1]])
        assert ((method(u, v) >= 0) & (method(u, v) <= 1)).all()
    normal_scores = np.array([-np.inf, -1e8, -300, 0, 300, 1e8, np.inf])
    extreme_logpdf = copula.logpdf_scores(normal_scores[:, None], normal_scores)
    assert np.isfinite(extreme_logpdf[1:-1, 1:-1]).all()
    assert not np.isnan(extreme_logpdf).any()


def test_boundary_density_equals_limit():
    assert list(Clayton(2).pdf([0, 1, 0, 1], [0.5, 0.5, 0, 1])) == pytest.approx([0, 0.75, np.inf, 3])
    assert list(Gaussian(0.5).pdf([0, 0, 0], [0.3, 0, 1])) == [0, np.inf, 0]
    assert list(Gumbel(2).pdf([0, 1, 1], [0.3, 0.3, 1])) == [0, 0, np.inf]
    assert Frank(2).pdf(0, 0) == pytest.approx(2 / (1 - np.exp(-2)))


@pytest.mark.parametrize("copula", INDEPENDENT, ids=repr)
def test_independence_copula_values_are_exact(copula):
    assert [getattr(copula, method)(0.25, 0.75) for method in METHODS] == [0, 1, 0.1875, 0.75, 0.75]
    assert (copula.tau, copula.spearman, copula.tail_lower, copula.tail_upper) == (0, 0, 0, 0)


@pytest.mark.parametrize("method", METHODS)
def test_arguments_broadcast_with_theta(method):
    thetas, u = np.array([-3, 0, 0.5, 40]), np.linspace(0.01, 0.99, 70)[::-1, None]
    expected = np.column_stack([getattr(Frank(theta), method)(u[:, 0], 0.4) for theta in thetas])
    assert_allclose(getattr(Frank(thetas), method)(u, 0.4), expected, rtol=1e-14)
    assert isinstance(getattr(Frank(2), method)(0.2, 0.4), float)
    assert getattr(Frank(2), method)([], []).shape == (0,)


@pytest.mark.parametrize("family", [Gaussian, Clayton, Frank, Gumbel, Joe])
def test_from_tau_inverts_tau(family):
    taus = np.array([0, 1e-7, 0.2, 0.9, 0.9999])
    assert_allclose(family.from_tau(taus).tau, taus, rtol=1e-9, atol=2e-16)
    assert Clayton.from_tau(-0.5, rotation=90) == Clayton(2, rotation=90)


@parametrize_copulas
def test_rvs_frequencies_match_cdf(copula):
    u, v = copula.rvs(100_000, random_state=3).T
    for a, b in [(0.1, 0.1), (0.5, 0.3), (0.15, 0.9), (0.9, 0.85), (1, 0.4)]:
        assert stats.binomtest(int(((u <= a) & (v <= b)).sum()), len(u), copula.cdf(a, b)).pvalue > 1e-4


def test_results_are_independent_of_thread_count():
    single_threaded, multithreaded = (Gumbel(2).rvs(200_001, random_state=5, threads=threads) for threads in (1, 2))
    assert_array_equal(single_threaded, multithreaded)
    assert_array_equal(Gumbel(3).logpdf(*single_threaded.T, threads=1), Gumbel(3).logpdf(*single_threaded.T, threads=2))
    assert Gumbel.fit(*single_threaded.T, threads=1) == Gumbel.fit(*single_threaded.T, threads=2)


def test_rvs_shape_matches_size():
    assert [Frank(2).rvs(size).shape for size in (None, 0, 3, (4, 5))] == [(2,), (0, 2), (3, 2), (4, 5, 2)]
    assert Frank([1, 2, 3]).rvs().shape == (3, 2)


def test_copula_is_immutable_and_picklable():
    copula = StudentT(0.5, 4)
    assert pickle.loads(pickle.dumps(copula)) == copula
    with pytest.raises(AttributeError):
        copula.theta = 0.2


@pytest.mark.parametrize(
    ("call", "error_type", "pattern"),
    [
        (lambda: Gaussian(1), lc.ModelError, r"theta must lie in \(-1, 1\)"),
        (lambda: Clayton(-1), lc.ModelError, "rotation=90"),
        (lambda: Gumbel(0.5), lc.ModelError, r"\[1, inf\)"),
        (lambda: Frank(np.nan), lc.ModelError, "nan"),
        (lambda: Frank("big"), lc.ModelError, "theta"),
        (lambda: StudentT(0.5, 0), lc.ModelError, "df"),
        (lambda: StudentT.from_tau(0.5), lc.ModelError, "df"),
        (lambda: Clayton(1, rotation=45), lc.ModelError, "rotation"),
        (lambda: Frank(1, rotation=90), lc.ModelError, "no rotation"),
        (lambda: Gumbel.from_tau(-0.2), lc.ModelError, "rotation"),
        (lambda: Frank.from_tau(1), lc.ModelError, "tau"),
        (lambda: Frank(1).rvs(-1), lc.ModelError, "size"),
        (lambda: Frank(1).rvs(1, random_state=-1), lc.ModelError, "seed"),
        (
            lambda: Frank(1).pdf([0.5, 1.2], 0.5),
            lc.DataError,
            r"u must lie in \[0, 1\], but element 1 is 1.2",
        ),
        (lambda: Frank(1).hinv(0.5, np.nan), lc.DataError, "p must lie"),
        (lambda: Frank(1).logpdf_scores(0, np.nan), lc.DataError, "z2"),
        (lambda: Frank(1).cdf("a", 0.5), lc.DataError, "u must hold real numbers"),
        (lambda: Frank(1).cdf([0.1, 0.2], [0.1, 0.2, 0.3]), lc.DataError, "broadcast"),
        (lambda: Frank.fit([0.5, 1], [0.2, 0.3]), lc.DataError, r"n \+ 1"),
        (lambda: Frank.fit([], []), lc.DataError, "two or more"),
        (lambda: Frank.fit([0.1, 0.2], [0.1, 0.2], df=3), lc.ModelError, "df"),
        (lambda: lc.special.debye(0, 1), lc.ModelError, "order"),
        (lambda: lc.special.debye(1, np.nan), lc.DataError, "NaN"),
    ],
)
def test_invalid_input_raises_descriptive_error(call, error_type, pattern):
    with pytest.raises(error_type, match=pattern):
        call()
