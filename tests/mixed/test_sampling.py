"""The sampler's draws, against JAGS, closed forms, and importance sampling of a dense posterior."""

import json
import pickle
import signal
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats
from support.dense_reference import DenseReference
from support.designs import make_random_process_reference, make_random_reference, simulate_panel

import longcop as lc
from longcop.priors import Beta, Gamma, HalfT, InverseGamma, LogNormal, Normal, Uniform

JAGS = json.loads((Path(__file__).parents[1] / "reference" / "jags_posterior.json").read_text())
FRAME = simulate_panel(np.random.default_rng(1), 12, keep_probability=0.9)


def test_conjugate_prior_posterior_matches_jags():
    y = np.array(JAGS["y"])
    subject, visit = np.indices(y.shape).reshape(2, -1)
    frame = pd.DataFrame({"id": subject, "t": (visit + 1) / 10, "arm": subject % 2, "y": y.ravel()})
    model = lc.MixedModel("y ~ t + arm + (1 | id)", time="t", serial=lc.serial.Convolution(width=1))
    priors = {"coefficients": Normal(0, 100), "variances": InverseGamma(0.01, 0.01)}
    posterior = model.sample(frame, draws=10_000, priors=priors, seed=1)
    draws = dict(posterior.draws)
    draws["first effect"] = posterior.draw_effects(draws=500, seed=1)["Intercept"][..., 0]
    draws["first path's end"] = posterior.draw_paths(frame.iloc[[9]], seed=1)
    for name, expected in JAGS["posterior"].items():
        actual = draws[name]
        monte_carlo_se = expected["sd"] * np.sqrt(1 / expected["ess"] + 2 / actual.size)
        assert abs(actual.mean() - expected["mean"]) < 3.5 * monte_carlo_se, name
        assert abs(actual.std() - expected["sd"]) < 3 * monte_carlo_se, name
        assert_allclose(
            np.quantile(actual, [0.05, 0.5, 0.95]), expected["quantiles"], atol=7 * monte_carlo_se, err_msg=name
        )


@pytest.mark.parametrize(
    ("name", "prior", "density"),
    [
        ("var(residual)", InverseGamma(3, 2), stats.invgamma(3, scale=2).pdf),
        ("var(residual)", Gamma(2, 3), stats.gamma(2, scale=1 / 3).pdf),
        ("var(residual)", Beta(0.7, 3, 0.5, 9), stats.beta(0.7, 3, 0.5, 8.5).pdf),
        ("sd(residual)", Uniform(-1, 1.6), stats.uniform(0, 1.6).pdf),
        ("sd(residual)", LogNormal(-0.3, 0.4), stats.lognorm(0.4, scale=np.exp(-0.3)).pdf),
        ("sd(residual)", HalfT(1, 0.3), stats.cauchy(0, 0.3).pdf),
        ("sd(residual)", Normal(0.5, 0.4), stats.norm(0.5, 0.4).pdf),
    ],
    ids=lambda value: type(value).__name__,
)
def test_posterior_mean_matches_quadrature_for_each_prior(name, prior, density):
    y, power = np.array([0.3, 2.2, -1.4, 1.9, 3.1]), 1 + name.startswith("sd")

    def compute_moment(order):
        def evaluate_integrand(value):
            return (
                value**order
                * density(value)
                * stats.multivariate_normal.pdf(y, [2] * 5, value**power * np.eye(5) + 0.25)
            )

        return integrate.quad(evaluate_integrand, 0.01, 60, points=[0.5, 1.6, 9], limit=200)[0]

    priors = {name: prior, "Intercept": Normal(2, 0.5)}
    posterior = lc.MixedModel("y ~ 1", subject="id").sample(
        pd.DataFrame({"y": y, "id": 1}), draws=10_000, priors=priors, seed=1
    )
    draws = posterior.draws["var(residual)"] ** (1 / power)
    assert draws.mean() == pytest.approx(compute_moment(1) / compute_moment(0), abs=0.03 * draws.std())


def run_importance_sampling(reference, draw_variances, beta_mean, beta_covariance, n):
    """Return `n` prior draws with the conditional mean of beta, their importance weights and the variance names."""
    x, y = (
        values[reference.rows] * reference.row_mask.reshape(*reference.rows.shape, *[1] * (values.ndim - 1))
        for values in (reference.x, reference.y)
    )
    precision, rows, log_weights = np.linalg.inv(beta_covariance), [], []
    columns = np.dstack([x, y - x @ beta_mean])
    for _ in range(n):
        variances = draw_variances()
        v = reference.build_reported_covariances(variances)
        cross_products = np.einsum("sia,sib->ab", columns, np.linalg.solve(v, columns))
        shift = np.linalg.solve(cross_products[:-1, :-1] + precision, cross_products[:-1, -1])
        log_determinant = np.linalg.slogdet(v)[1].sum() + np.linalg.slogdet(cross_products[:-1, :-1] + precision)[1]
        log_weights.append(-(log_determinant + cross_products[-1, -1] - shift @ cross_products[:-1, -1]) / 2)
        rows.append([*(beta_mean + shift), *variances])
    weights = np.exp(log_weights - np.max(log_weights))
    return np.array(rows), weights / weights.sum(), list(variances.index)


def assert_posterior_means_match(posterior, rows, weights, names):
    table = posterior.table()
    table = table.loc[[*table.index[: rows.shape[1] - len(names)], *names]]
    means = weights @ rows
    monte_carlo_se = np.sqrt(weights**2 @ (rows - means) ** 2 + table.mcse**2)
    assert 1 / (weights**2).sum() > 100
    assert (abs(table["mean"] - means) < 4 * monte_carlo_se).all(), (table["mean"] - means) / monte_carlo_se


def test_specified_priors_match_importance_sampling():
    reference, rng = (
        DenseReference(FRAME[FRAME.id < 5], "x + t", "1 + t", serial="iou", nugget=True, variance_by=True),
        np.random.default_rng(1),
    )

    def draw_variances():
        a, b, rho = rng.gamma(4, 0.25), rng.lognormal(-1, 0.5) ** 2, 2 * rng.beta(3, 2) - 1
        effect_variances = {"var(Intercept)": a, "var(t)": b, "cov(Intercept, t)": rho * np.sqrt(a * b)}
        error_variances = {"variance ratio[b]": rng.uniform(0.5, 2), "var(nugget)": 3 / rng.gamma(5)}
        return pd.Series(effect_variances | error_variances | {"sigma2": 3 / rng.gamma(5), "alpha": rng.gamma(3, 1)})

    priors = {
        "var(Intercept)": Gamma(4, 4),
        "sd(t)": LogNormal(-1, 0.5),
        "corr(Intercept, t)": Beta(3, 2, -1, 1),
        "variance ratio[b]": Uniform(0.5, 2),
        "variances": InverseGamma(5, 3),
        "alpha": Gamma(3, 1),
        "x": Normal(0.5, 0.2),
        "coefficients": Normal(1, 1),
    }
    posterior = lc.MixedModel(**reference.specification).sample(reference.frame, priors=priors, seed=1)
    assert_posterior_means_match(
        posterior,
        *run_importance_sampling(reference, draw_variances, np.array([1, 0.5, 1]), np.diag([1, 0.04, 1]), 3000),
    )


def test_default_priors_match_documented_priors():
    reference, rng = DenseReference(FRAME[FRAME.id < 4], "x", "0 + t", serial="cs"), np.random.default_rng(1)
    beta, sum_of_squares = np.linalg.lstsq(reference.x, reference.y)[:2]
    residual_sd = np.sqrt(sum_of_squares.item() / len(reference.y))

    def draw_variances():
        slope_variance, residual_variance = (2.5 * residual_sd * rng.standard_t(3, 2)) ** 2
        return pd.Series(
            {
                "var(t)": slope_variance / np.mean(reference.t**2),
                "var(residual)": residual_variance,
                "rho": rng.uniform(-1 / 4, 1),
            }
        )

    covariance = (100 * residual_sd) ** 2 * np.linalg.inv(reference.x.T @ reference.x / len(reference.y))
    posterior = lc.MixedModel(**reference.specification).sample(reference.frame, seed=1)
    assert_posterior_means_match(posterior, *run_importance_sampling(reference, draw_variances, beta, covariance, 5000))


def test_prior_data_conflict_matches_quadrature_and_is_reported():
    rng = np.random.default_rng(1)
    y = 37 + 0.3 * rng.normal(size=(20, 1)) + 0.3 * rng.normal(size=(20, 4))
    frame = pd.DataFrame({"id": np.repeat(range(20), 4), "y": y.ravel()})
    priors = {"Intercept": Normal(0, 2.5), "sd(Intercept)": HalfT(3, 1), "sd(residual)": Uniform(0.299, 0.301)}
    posterior = lc.MixedModel("y ~ 1 + (1 | id)").sample(frame, priors=priors, seed=1)
    grid = np.geomspace(0.01, 1000, 500)
    log_weights = [
        stats.multivariate_normal.logpdf(y.mean(axis=1), cov=2.5**2 + (sd**2 + 0.3**2 / 4) * np.eye(20)) for sd in grid
    ]
    weights = np.exp(log_weights - np.max(log_weights)) * stats.t.pdf(grid, 3) * grid
    assert np.sqrt(posterior.draws["var(Intercept)"]).mean() == pytest.approx(weights @ grid / weights.sum(), rel=0.03)
    assert "prior for Intercept conflicts" in posterior.summary().notes[0]


def test_default_range_prior_is_independent_of_subject_count():
    def compute_prior_median(subject_count):
        frame = pd.DataFrame({"id": np.repeat(range(subject_count), 4), "t": [0, 1, 31, 61] * subject_count})
        frame["y"] = np.random.default_rng(1).normal(size=len(frame))
        # The process variance is negligible, so the posterior of the range equals its prior.
        model = lc.MixedModel("y ~ 1", subject="id", time="t", serial="exponential", nugget=True)
        return model.sample(frame, priors={"sd(residual)": Uniform(0, 1e-3)}, seed=1).medians["range"]

    assert [compute_prior_median(subject_count) for subject_count in (50, 1100)] == pytest.approx(
        [np.sqrt(3 * 610)] * 2, rel=0.1
    )


@pytest.mark.parametrize("serial", ["toeplitz", "ar1", "unstructured", "iou"])
def test_single_visit_data_recover_regression_slope(serial):
    frame = FRAME.assign(id=range(len(FRAME)))
    posterior = lc.MixedModel("y ~ x", subject="id", time="t", serial=serial).sample(frame, seed=1)
    assert posterior.medians["x"] == pytest.approx(np.polyfit(frame.x, frame.y, 1)[0], abs=0.15)


def test_long_warmup_converges():
    assert lc.MixedModel("y ~ x + (1 | id)").sample(FRAME, 1, warmup=60_000, seed=1).converged


def test_degenerate_prior_matches_offset_model():
    frame = FRAME.assign(t=FRAME.t + 2000)
    constrained_table = (
        lc.MixedModel("y ~ x + t + (1 | id)").sample(frame, priors={"x": Normal(3, 1e-9)}, seed=1).table()
    )
    offset_table = lc.MixedModel("I(y - 3 * x) ~ t + (1 | id)").sample(frame, seed=2).table()
    assert (constrained_table.loc["x", "mean"], constrained_table.loc["x", "sd"]) == (
        pytest.approx(3, abs=1e-9),
        pytest.approx(1e-9, rel=0.1),
    )
    assert ((constrained_table["mean"] - offset_table["mean"]).abs() / offset_table.sd).max() < 0.15


@pytest.mark.parametrize("serial", ["ar1", "exponential", "matern32", "iou", "convolution", "unstructured"])
def test_posterior_is_equivariant_to_units(serial):
    frame = simulate_panel(np.random.default_rng(2), 40)
    model = lc.MixedModel(
        "y ~ x + t" + " + (1 + t | id)" * (serial != "unstructured"), subject="id", time="t", serial=serial
    )
    reference_draws = model.sample(frame, draws=10_000, seed=1).draws
    rescaled_draws = model.sample(
        frame.assign(y=1e9 + frame.y * 1e6, t=frame.t * 30, x=frame.x / 1e3), draws=10_000, seed=2
    ).draws
    factors = {
        "x": 1e9,
        "t": 1e6 / 30,
        "var(t)": 1e12 / 900,
        "alpha": 1 / 30,
        "range": 30,
        "width": 30,
        "var(residual)": 1e12,
    }
    for name in factors.keys() & reference_draws.keys():
        assert (
            stats.ks_2samp(rescaled_draws[name].ravel() / factors[name], reference_draws[name].ravel()).statistic < 0.04
        ), name


@pytest.mark.parametrize("seed", [*range(12), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(12, 500))])
@pytest.mark.parametrize("make_reference", [make_random_reference, make_random_process_reference])
def test_default_run_converges_on_random_designs(make_reference, seed):
    reference = make_reference(seed)
    posterior = lc.MixedModel(**reference.specification).sample(reference.frame, seed=seed)
    assert np.isfinite(posterior.table()).all(axis=None)
    assert posterior.converged


def test_draws_are_independent_of_thread_count():
    model = lc.MixedModel("y ~ x + (1 | id)", time="t", serial="iou")
    single_threaded, multithreaded = (model.sample(FRAME, 3, seed=4, threads=threads) for threads in (1, 7))
    assert_array_equal(list(single_threaded.draws.values()), list(multithreaded.draws.values()))
    unpickled = pickle.loads(pickle.dumps(multithreaded))
    assert_array_equal(single_threaded.draw_paths(FRAME, draws=9, seed=1), unpickled.draw_paths(FRAME, draws=9, seed=1))
    assert not np.array_equal(single_threaded.draws["x"][0], single_threaded.draws["x"][1])
    assert (single_threaded.draws["x"].shape[0], unpickled.draws["x"].flags.writeable) == (3, False)


def test_short_run_warns_of_low_effective_sample_size():
    with pytest.warns(lc.ConvergenceWarning, match="bulk ESS"):
        posterior = lc.MixedModel("y ~ x + (1 | id)").sample(FRAME, draws=20, warmup=0, seed=1)
    assert (posterior.converged, posterior.draws["x"].shape) == (False, (4, 20))
    assert "NOT converge" in str(posterior.summary())


def test_summary_reports_unidentified_parameters():
    posterior = lc.MixedModel("y ~ x + (1 | id)", serial="cs").sample(FRAME, seed=1)
    assert "1 of the covariance parameters unidentified" in posterior.summary().notes[0]


def test_coefficient_name_can_equal_serial_parameter_name():
    model = lc.MixedModel("y ~ rho + (1 | id)", time="t", serial="ar1")
    draws = model.sample(FRAME.assign(rho=FRAME.x), priors={"serial(rho)": Uniform(0.2, 0.3)}, seed=1).draws
    assert 0.2 < draws["serial(rho)"].min() < draws["serial(rho)"].max() < 0.3 < draws["rho"].mean()


def test_constant_response_within_subjects_raises_data_error():
    with pytest.raises(lc.DataError, match="no mode"):
        lc.MixedModel("y ~ 1 + (1 | id)").sample(FRAME.assign(y=FRAME.id**2))


@pytest.mark.parametrize(
    ("make_arguments", "pattern"),
    [
        (lambda: {"priors": {"sigma2": Gamma(1, 1)}}, r"no prior for 'sigma2'.*'sd\(residual\)'"),
        (lambda: {"priors": {"x": Gamma(1, 1)}}, "coefficient x must be Normal"),
        (lambda: {"priors": {"rho": Uniform(1, 2)}}, "rho lies outside"),
        (lambda: {"priors": {"var(residual)": Uniform(-2, -1)}}, "lies outside"),
        (lambda: {"priors": {"var(residual)": Gamma(1, 1), "sd(residual)": Gamma(1, 1)}}, "both"),
        (lambda: {"priors": {"x": stats.norm()}}, "objects of longcop.priors"),
        (lambda: {"priors": [Normal(0, 1)]}, "must map"),
        (lambda: {"priors": {"x": Normal(0, 0)}}, "sd of a Normal prior must be positive"),
        (lambda: {"priors": {"x": Normal(np.nan, 1)}}, "must be finite"),
        (lambda: {"priors": {"rho": Uniform(1, 0)}}, "below its upper bound"),
        (lambda: {"chains": 0}, "chains must be"),
        (lambda: {"draws": 1e3}, "draws must be"),
        (lambda: {"chains": 64, "draws": 10**7}, "over 8 GB"),
    ],
)
def test_invalid_arguments_raise_model_error(make_arguments, pattern):
    with pytest.raises(lc.ModelError, match=pattern):
        lc.MixedModel("y ~ x + (1 | id)", time="t", serial="ar1").sample(FRAME, **make_arguments())


@pytest.mark.parametrize("threads", [1, 2])
def test_sigint_interrupts_sampling(threads):
    frame = lc.datasets.simulate_marker(5000, "iou", irregular=True, seed=1)
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        lc.MixedModel("y ~ t + (1 | id)", time="t", serial="iou").sample(frame, draws=2_000_000, threads=threads)
