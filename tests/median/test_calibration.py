"""Slow statistical checks of the median model: calibration, coverage, and convergence on real data."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from support.calibration import assert_uniform_ranks, compute_ranks, run_in_parallel
from support.median_reference import BASE_MEASURES, ErrorDistribution, build_correlation_matrix

import longcop as lc
from longcop.priors import Beta, LogNormal, Normal, Uniform

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::longcop.ConvergenceWarning")]
SUBJECT_COUNT, VISIT_COUNT, RESOLUTION = 16, 4, 0.25
PRIORS = {
    "coefficients": Normal(1, 2),
    "scale[x]": Normal(0, 0.3),
    "sigma": LogNormal(0, 0.3),
    "gamma": LogNormal(0.3, 0.4),
    "range": LogNormal(0.5, 0.7),
    "nugget": Beta(2, 3),
}
CASES = {
    "smooth": {"by": "g", "correlation": {0: "cs", 1: "exponential"}},
    "smooth, rounded": {"resolution": RESOLUTION},
    "exact": {"exact": True, "by": "g", "correlation": {0: "cs", 1: "exponential"}},
    "exact, rounded": {"exact": True, "resolution": RESOLUTION},
}


def draw_shape(rng, exact):
    if not exact:
        smoothing_width = (SUBJECT_COUNT * VISIT_COUNT) ** -0.5 + rng.beta(2, 2) / 2
        return {
            "smoothing_width": smoothing_width,
            "tail_parameter": 0.01 * 50 ** rng.beta(2, 1),
            "weights": rng.dirichlet([1] * 8),
            "base_measure": "heavy",
        }
    stick_fractions = np.append(rng.beta(1, 1, 19), 1)
    weights = stick_fractions * np.cumprod([1, *(1 - stick_fractions[:-1])])
    return {"weights": weights, "atoms": BASE_MEASURES["exponential"][1].rvs(20, random_state=rng)}


def simulate_ranks(case, seed):
    rng, options = np.random.default_rng(seed), CASES[case]
    exact, is_grouped = options.get("exact", False), "by" in options
    subject = np.arange(SUBJECT_COUNT * VISIT_COUNT) // VISIT_COUNT
    frame = pd.DataFrame({"id": subject, "g": subject % 2 * is_grouped, "x": rng.normal(size=len(subject))})
    frame["t"] = frame.index % VISIT_COUNT + rng.uniform(size=len(frame))
    truth = {"Intercept": rng.normal(1, 2), "x": rng.normal(1, 2), "scale[x]": rng.normal(0, 0.3)}
    priors, shape = PRIORS | ({"rho": Uniform(0, 0.9)} if is_grouped else {}), draw_shape(rng, exact)
    scale = np.exp(truth["scale[x]"] * (frame.x - frame.x.mean()))
    if not exact:
        truth |= {"outlier share": rng.uniform(0, 0.3), "outlier ratio": rng.uniform(2, 5)}
        scale *= np.where(rng.uniform(size=SUBJECT_COUNT) < truth["outlier share"], truth["outlier ratio"], 1)[subject]
        priors |= {"outlier share": Uniform(0, 0.3), "outlier ratio": Uniform(2, 5)}

    for group, rows in frame.groupby("g"):
        suffix, structure = (f"[{group}]", options["correlation"][group]) if is_grouped else ("", "exponential")
        sigma, error_distribution = (
            rng.lognormal(0, 0.3),
            ErrorDistribution(rng.lognormal(0.3, 0.4), curvature=0 if exact else rng.normal(0, 2), **shape),
        )
        correlation_parameters = (
            {"rho": rng.uniform(0, 0.9)}
            if structure == "cs"
            else {"range": rng.lognormal(0.5, 0.7), "nugget": rng.beta(2, 3)}
        )
        matrices = [
            build_correlation_matrix(
                structure, t, next(iter(correlation_parameters.values())), correlation_parameters.get("nugget", 0)
            )
            for t in rows.t.to_numpy().reshape(-1, VISIT_COUNT)
        ]
        normal_scores = np.linalg.cholesky(matrices) @ rng.normal(size=(len(matrices), VISIT_COUNT, 1))
        *e, lower, upper = sigma * error_distribution.from_normal_scores(
            np.append(normal_scores, special.ndtri([0.25, 0.75]))
        )
        frame.loc[rows.index, "y"] = truth["Intercept"] + truth["x"] * rows.x + scale[rows.index] * e
        truth |= {
            name + suffix: value
            for name, value in (
                correlation_parameters | {"iqr": upper - lower, "quartile ratio": -upper / lower}
            ).items()
        }
    if "resolution" in options:
        frame["y"] = RESOLUTION * (frame.y / RESOLUTION).round()

    model = lc.MedianModel("y ~ x", subject="id", time="t", trend=None, scale="x", **options)
    draws = model.sample(frame, 1, 4000 if exact else 1000, 500 if exact else 300, priors, seed=rng, threads=1).draws
    return compute_ranks(truth, {name: draws[name] for name in truth})


@pytest.mark.calibration
@pytest.mark.parametrize("case", CASES)
def test_posterior_ranks_are_uniform(case):
    assert_uniform_ranks(simulate_ranks, case, 300)


@pytest.mark.parametrize("errors", ["split-exponential", "lognormal", "gumbel", "outliers", "heteroscedastic"])
def test_posterior_has_nominal_coverage_and_lower_mse_than_m_estimator(errors):
    model, beta = lc.MedianModel("y ~ x + z", subject="id", time="t"), pd.Series({"x": 3, "z": -2})

    def run_replicate(seed):
        frame, metrics = lc.datasets.simulate_skewed(50, errors, seed=seed), {}
        posterior, fit = model.sample(frame, 2, 400, 250, seed=seed, threads=1), model.fit(frame)
        tables = posterior.table()[["mean", "hdi_lower", "hdi_upper"]], fit.table()[["estimate", "lower", "upper"]]
        for method, result, table in zip(("posterior", "M"), (posterior, fit), tables, strict=True):
            estimate, lower, upper = table.loc[beta.index].to_numpy().T
            estimated_trend, true_trend = result.trend(frame.t), (frame.t.to_numpy() - 2) ** 2
            metrics |= {(method, name, "MSE"): 1000 * value for name, value in ((estimate - beta) ** 2).items()}
            metrics |= {(method, name, "coverage"): value for name, value in beta.between(lower, upper).items()}
            metrics[method, "trend", "MSE"] = 1000 * np.mean((estimated_trend.estimate - true_trend) ** 2)
            metrics[method, "trend", "coverage"] = np.mean(
                (estimated_trend.lower < true_trend) & (true_trend < estimated_trend.upper)
            )
        return pd.Series(metrics, dtype=float)

    means = run_in_parallel(run_replicate, 500).mean().sort_index()
    print(f"\n{errors}\n{means.unstack([1, 2]).round(3).to_string()}")
    for name in beta.index:
        assert min(means["posterior", name, "coverage"], means["M", name, "coverage"]) >= 0.9
        assert means["posterior", name, "MSE"] < means["M", name, "MSE"]


@pytest.mark.parametrize("outcome", ["bili", "alk_phos", "ast"])
def test_default_runs_converge_and_agree_across_seeds(pbc, outcome):
    model = lc.MedianModel(f"{outcome} ~ trt + sex", subject="id", time="years")
    posteriors = [model.sample(pbc, seed=seed) for seed in range(10)]
    means = pd.DataFrame([posterior.table()["mean"] for posterior in posteriors])
    max_standardized_range = ((means.max() - means.min()) / posteriors[0].table().sd).max()
    print(
        f"\n{outcome}: draws {[len(result.draws['iqr'][0]) for result in posteriors]}, "
        f"means within {max_standardized_range:.2f} sd"
    )
    assert all(posterior.converged for posterior in posteriors)
    assert max_standardized_range < 0.25
