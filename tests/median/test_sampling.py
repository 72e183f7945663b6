"""The median model's likelihood and predictions, compared with a dense reference at the posterior draws."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from support.median_reference import ErrorDistribution, build_correlation_matrix, invert_cdf

import longcop as lc
from longcop.priors import DirichletProcess, Normal, Uniform

pytestmark = pytest.mark.filterwarnings("ignore::longcop.ConvergenceWarning")
FRAME = lc.datasets.simulate_skewed(22, "outliers", seed=1).assign(
    t=lambda frame: frame.index % 5, g=lambda frame: frame.id % 2
)
FRAME = FRAME.assign(y=FRAME.y + 2 * FRAME.z).drop([3, 4, 11, 26, 27, 28, 29])
MODELS = [
    {},
    {"errors": "laplace", "correlation": "cs", "scale": "1"},
    {"by": "g", "correlation": {0: "independent", 1: "ar1"}, "outliers": False},
    {"exact": True, "by": "g", "correlation": {0: "cs", 1: "exponential"}, "nugget": False},
    {"exact": True, "errors": "laplace", "correlation": "ar1"},
]


def make_model(formula="y ~ x", **options):
    return lc.MedianModel(formula, subject="id", time="t", **options)


class ReferenceDraw:
    """Reference model for one draw and subject. Unreported parameters come from the sampler's recorded state."""

    def __init__(self, posterior, chain, draw, rows):
        specification, process = posterior.model, posterior._errors.process
        parameters = {name: values[chain, draw] for name, values in posterior.draws.items()}
        group, component_count = rows.g.iloc[0] if specification.by else 0, process.size or 1
        state, suffix = posterior._run["values"][:, chain, draw], f"[{group}]" * bool(specification.by)
        n_atoms = component_count * (specification.exact and component_count > 1)
        *state, smoothing_width, log_tail_parameter, self.outlier_probability, log_outlier_ratio = state[
            : len(state) - component_count - n_atoms
        ]
        weights, atoms = np.split(
            posterior._run["values"][-component_count - n_atoms :, chain, draw], [component_count]
        )
        _, log_gamma, _, _, curvature = np.reshape(state[-5 - 5 * bool(specification.by) :], (-1, 5))[group]
        self.errors = ErrorDistribution(
            np.exp(log_gamma), smoothing_width, curvature, np.exp(log_tail_parameter), weights, atoms, process.guess
        )
        self.outlier_ratio = np.exp(log_outlier_ratio)
        quartiles = self.errors.from_normal_scores(special.ndtri([0.25, 0.75]))
        assert parameters[f"quartile ratio{suffix}"] == pytest.approx(-quartiles[1] / quartiles[0], rel=1e-4)
        log_scale = sum(
            parameters.get(f"scale[{name}]", 0) * (rows[name].to_numpy() - FRAME[name].mean()) for name in "xt"
        )
        self.scales = parameters[f"iqr{suffix}"] / np.ptp(quartiles) * np.exp(log_scale)
        self.medians = parameters["Intercept"] + parameters["x"] * rows.x.to_numpy()
        structure = dict(specification.correlation)[group] if specification.by else specification.correlation
        parameter = parameters.get(f"range{suffix}", parameters.get(f"rho{suffix}"))
        self.correlation_matrix = build_correlation_matrix(
            structure, rows.t.to_numpy(), parameter, parameters.get(f"nugget{suffix}", 0)
        )

    def iterate_components(self, y):
        """Yield each mixture component's scale ratio, normal scores and joint log-density for the first len(y) rows."""
        n = len(y)
        for scale_ratio, mixture_weight in (
            (1, 1 - self.outlier_probability),
            (self.outlier_ratio, self.outlier_probability),
        )[: 1 + (self.outlier_probability > 0)]:
            e = (y - self.medians[:n]) / (scale_ratio * self.scales[:n])
            z, matrix = self.errors.to_normal_scores(e), self.correlation_matrix[:n, :n]
            copula = (z @ z - z @ np.linalg.solve(matrix, z) - np.linalg.slogdet(matrix)[1]) / 2
            yield (
                scale_ratio,
                z,
                np.log(mixture_weight) + np.sum(self.errors.logpdf(e) - np.log(scale_ratio * self.scales[:n])) + copula,
            )

    def cdf(self, y, target):
        """Return the CDF of the last row at `target`, conditional on the responses `y` of the earlier rows."""
        n, (scale_ratios, history_scores, log_densities) = len(y), zip(*self.iterate_components(y), strict=True)
        weights = np.linalg.solve(self.correlation_matrix[:n, :n], self.correlation_matrix[:n, -1])
        conditional_sd = np.sqrt(1 - weights @ self.correlation_matrix[:n, -1])
        target_scores = self.errors.to_normal_scores(
            (np.asarray(target)[..., None] - self.medians[-1]) / (np.array(scale_ratios) * self.scales[-1])
        )
        return special.ndtr((target_scores - np.array(history_scores) @ weights) / conditional_sd) @ special.softmax(
            log_densities
        )


@pytest.fixture(scope="module", params=MODELS, ids=str)
def posterior(request):
    return make_model(trend=None, **request.param).sample(FRAME, 2, 200, 200, seed=1)


def test_subject_log_likelihood_matches_reference(posterior):
    log_likelihoods = posterior.to_arviz().log_likelihood["y"]
    for subject in (1, 3, 6, 22):
        rows = FRAME[FRAME.id == subject]
        expected = special.logsumexp(
            [component[2] for component in ReferenceDraw(posterior, 1, 77, rows).iterate_components(rows.y.to_numpy())]
        )
        assert log_likelihoods.sel(chain=1, draw=77, subject=subject).item() == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("subject", [3, 8, 99])
def test_predictive_quantiles_and_draws_match_reference_cdf(posterior, subject):
    history, new_row = FRAME[FRAME.id == subject], pd.DataFrame({"id": [subject], "t": 1, "x": 0.5, "g": subject % 2})
    new_row["t"] = 1 if subject == 3 else 5
    draws = [
        ReferenceDraw(posterior, chain, draw, pd.concat([history, new_row]))
        for chain in (0, 1)
        for draw in range(0, 200, 20)
    ]

    def cdf(y):
        return np.mean([draw.cdf(history.y.to_numpy(), y) for draw in draws], axis=0)

    # With `outliers`, each subject's outlier indicator is sampled, which adds Monte Carlo error.
    quantiles = posterior.predict(new_row, [0.1, 0.5, 0.8], draws=10).iloc[0]
    assert_allclose(cdf(quantiles.to_numpy()), quantiles.index, atol=0.03 if posterior.model.outliers else 1e-4)
    response_draws = np.ravel([posterior.draw_responses(new_row, draws=10, seed=seed) for seed in range(100)])
    assert stats.kstest(cdf(response_draws), "uniform").pvalue > 1e-3
    assert invert_cdf(cdf, 0.5) == pytest.approx(quantiles[0.5], abs=0.1)


def test_new_subject_draws_match_copula_correlation(posterior):
    new_rows = pd.DataFrame({"id": [-1, -1, -2], "t": [2, 1, 1], "x": 0.0, "g": 1})
    response_draws = np.array([posterior.draw_responses(new_rows, draws=1, seed=seed)[0, 0] for seed in range(600)])
    reference = ReferenceDraw(posterior, 0, 0, new_rows)
    # Two normal scores share a sign with probability 1/2 + asin(r) / pi, whatever the scale.
    signs = np.sign(response_draws - reference.medians)
    assert_allclose(
        signs[:, 0] @ signs[:, 1:] / 600, [np.arcsin(reference.correlation_matrix[0, 1]) * 2 / np.pi, 0], atol=0.13
    )


def test_error_density_has_median_zero(posterior):
    grid = np.sinh(np.linspace(-12, 12, 4000)) / 10
    density = posterior.error_density(grid, 1 if posterior.model.by else None).estimate.to_numpy()
    mass = np.diff(grid) * (density[1:] + density[:-1]) / 2
    assert (mass[:1999].sum(), mass[2000:].sum()) == pytest.approx((0.5, 0.5), abs=0.005)


@pytest.mark.parametrize("options", MODELS[:3], ids=str)
def test_gradient_matches_finite_differences(options):
    design = make_model(**options).sample(FRAME, 1, 10, 0, seed=1)._errors.design
    point = design.compute_deviance(None, 1)[2]
    point = point + 0.3 * np.random.default_rng(1).normal(size=len(point))
    differences = [
        design.compute_deviance(point + step, 1)[0] - design.compute_deviance(point - step, 1)[0]
        for step in 1e-6 * np.eye(len(point))
    ]
    assert_allclose(design.compute_deviance(point, 1)[1], np.array(differences) / 2e-6, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("exact", [False, True])
def test_draws_are_independent_of_thread_count(exact):
    single_threaded, multithreaded = (
        make_model(exact=exact).sample(FRAME.round(1), 3, 30, 40, seed=4, threads=threads) for threads in (1, 5)
    )
    assert_array_equal(list(single_threaded.draws.values()), list(multithreaded.draws.values()))
    assert_array_equal(single_threaded.predict(FRAME), pickle.loads(pickle.dumps(multithreaded)).predict(FRAME))


@pytest.mark.parametrize(
    ("transform", "scale_factor"),
    [
        (lambda frame: frame.assign(y=frame.y.mask(frame.index == 9, 1e6)), 1),
        (lambda frame: frame.assign(y=1e6 * frame.y + 1e9), 1e6),
        (lambda frame: frame.assign(y=-frame.y), -1),
        (lambda frame: frame.assign(y=(2 * frame.y).round() / 2), 1),
        (lambda frame: frame.assign(y=frame.y - (frame.t - 2) ** 2, t=frame.t.round()), 1),
        (lambda frame: frame.assign(id=frame.index), 1),
    ],
    ids=["extreme outlier", "units", "negated", "rounded", "tied times", "single visits"],
)
def test_posterior_recovers_coefficients_on_transformed_data(transform, scale_factor):
    frame = transform(lc.datasets.simulate_skewed(seed=2))
    posterior = make_model("y ~ x + z").sample(frame, draws=300, warmup=300, seed=1)
    table = posterior.table()
    assert table.r_hat.max() < 1.1
    assert_allclose(table.loc[["x", "z"], "mean"] / scale_factor, [3, -2], atol=0.25)
    assert table.loc["x", "sd"] / abs(scale_factor) < 0.08
    assert any("one visit" in note for note in posterior.summary().notes) == frame.id.is_unique


def test_resolution_is_detected_from_untransformed_column(pbc):
    def detect_resolution(formula, **options):
        model = lc.MedianModel(formula, subject="id", time="years", **options)
        return model.sample(pbc, 1, 10, 0, seed=1).resolution

    assert [detect_resolution("bili ~ 1"), detect_resolution("log(bili) ~ 1"), detect_resolution("platelet ~ 1")] == [
        0.1,
        0.1,
        1,
    ]
    assert (detect_resolution("bili ~ 1", resolution=0), make_model().sample(FRAME, 1, 10, 0).resolution) == (0, 0)


def test_rare_level_is_excluded_from_scale_model():
    names = make_model("y ~ x + rare").sample(FRAME.assign(rare=FRAME.index == 7), 1, 10, 0).draws
    assert [name for name in names if name.startswith("scale")] == ["scale[x]", "scale[t]"]


def test_misspecified_error_distribution_warns():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"id": range(2000), "t": 0, "y": rng.exponential(size=2000)})
    with pytest.warns(UserWarning, match="but the M-estimator has"):
        make_model("y ~ 1", errors="laplace", correlation="independent").sample(frame, seed=1)


def test_heterogeneous_errors_select_grouping_by_default():
    rng, t = np.random.default_rng(4), np.arange(5)
    g = np.arange(200)[:, None] % 2
    normal_scores = (rng.normal(size=(200, 1)) + rng.normal(size=(200, 5))) / np.sqrt(2)
    y = g + (1 - 2 * g) * np.expm1(0.8 * normal_scores)
    frame = pd.DataFrame({"id": np.arange(1000) // 5, "t": np.tile(t, 200), "g": g.repeat(5), "y": y.ravel()})
    with pytest.warns(UserWarning, match="that of by='g'"):
        posterior = make_model("y ~ g", trend=None).sample(frame, seed=1)
    lower, upper = posterior.table(0.99).loc["g", ["hdi_lower", "hdi_upper"]]
    assert (posterior.model.by, lower < 1 < upper) == ("g", True)


def test_group_contrast_is_recovered_under_opposite_skewness():
    frame = lc.datasets.simulate_skewed(200, seed=3).eval("g = id % 2")
    errors = frame.y - 3 * frame.x + 2 * frame.z - (frame.t - 2) ** 2
    frame["y"] = frame.g + errors * (1 - 2 * frame.g)
    table = make_model("y ~ g", by="g", trend=None).sample(frame, 2, 300, 200, seed=1).table()
    assert table.loc["g", "hdi_lower"] < 1 < table.loc["g", "hdi_upper"]
    assert_allclose(table.loc[["quartile ratio[0]", "quartile ratio[1]"], "mean"], [1.96, 0.51], rtol=0.1)


def test_priors_use_data_units():
    priors = {
        "x": Normal(5, 1e-3),
        "trend": Normal(1, 1e-3),
        "scale[t]": Normal(0.2, 1e-4),
        "range": Uniform(3, 3.01),
        "nugget[1]": Uniform(0.6, 0.61),
        "errors": DirichletProcess(5, 3, "exponential"),
    }
    means = make_model(by="g").sample(FRAME, 2, 200, priors=priors, seed=1).table()["mean"]
    assert_allclose(
        means[["x", "trend[2]", "scale[t]", "range[0]", "range[1]", "nugget[1]"]], [5, 1, 0.2, 3, 3, 0.6], atol=0.02
    )


def test_unconverged_exact_sampler_warning_suggests_exact_false(pbc):
    with pytest.warns(lc.ConvergenceWarning, match="use exact=False"):
        lc.MedianModel("bili ~ sex", subject="id", time="years", exact=True).sample(pbc, 2, 20, 20, seed=1)


@pytest.mark.parametrize(
    ("options", "column_overrides", "pattern"),
    [
        ({"by": "h"}, {"h": FRAME.index > 6}, r"subject 2.*changes within this subject"),
        ({}, {"y": FRAME.index % 3}, "only 3 distinct values"),
        ({}, {"y": FRAME.y.clip(lower=4)}, "the value 4 in most rows"),
        ({}, {"y": FRAME.y.clip(lower=0)}, r"is 0 in \d+ rows.*detection limit"),
        ({"formula": "y ~ 0 + x + C(g)"}, {}, "sum to a function of 't'"),
        ({"by": "h"}, {"h": FRAME.id == 2}, "only 5 rows where h is True"),
        ({"by": "g", "correlation": {0: "cs"}}, {}, "no structure for the level 1"),
        ({"nugget": False, "by": "g"}, {"t": FRAME.t.mask(FRAME.index == 36, 2)}, r"subject 8, time 2.*nugget"),
        ({"correlation": "ar1"}, {"t": FRAME.t / 3}, "'ar1'.* needs whole-number steps"),
    ],
)
def test_incompatible_data_raise_data_error(options, column_overrides, pattern):
    with pytest.raises(lc.DataError, match=pattern):
        make_model(**options).sample(FRAME.assign(**column_overrides))


def test_prediction_rejects_changed_subject_group():
    with pytest.raises(lc.DataError, match=r"Row 1 of the new data.*another group"):
        make_model(by="g").sample(FRAME, 1, 10, 0).predict(pd.DataFrame({"id": [2, 1], "g": 0, "t": 1, "x": 0}))
