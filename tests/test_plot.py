"""The data that each plot draws."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose
from support import studies
from support.designs import simulate_panel
from support.joint_reference import MIXED_MARGINS, simulate_joint_data

import longcop as lc

matplotlib.use("agg")
FRAME = simulate_panel(np.random.default_rng(1), 300, slope_sd=0)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def fit():
    return lc.MixedModel("y ~ t + g + (1 | id)", time="t", serial="ar1", nugget=True).fit(FRAME)


def get_artist_data(ax, label):
    (artist,) = (artist for artist in ax.get_children() if artist.get_label() == label)
    return np.asarray(artist.get_xydata() if hasattr(artist, "get_xydata") else artist.get_offsets())


def test_profiles_plot_means_by_visit(fit):
    ax = plt.subplots()[1]
    assert lc.plot.profiles(fit, subjects=50, ax=ax) is ax
    assert len(ax.collections[0].get_segments()) == 50
    assert_allclose(get_artist_data(ax, "Observed mean"), FRAME.groupby("t").y.mean().reset_index())


def test_variogram_matches_empirical_and_fitted_semivariance(fit):
    ax, residuals, v = (
        lc.plot.variogram(fit),
        fit.residuals("marginal").to_numpy().reshape(-1, 5),
        fit.subject_covariance(0),
    )
    assert_allclose(
        get_artist_data(ax, "Observed"),
        [[k, np.mean((residuals[:, k:] - residuals[:, :-k]) ** 2) / 2] for k in range(1, 5)],
    )
    assert_allclose(get_artist_data(ax, "Fitted")[:, 1], v[0, 0] - v[0, 1:])
    assert_allclose(get_artist_data(ax, "Process variance, fitted")[:, 1], v[0, 0])


@pytest.mark.parametrize(("skew", "min_fraction", "max_fraction"), [(0, 0, 0.2), (0.5, 0.5, 1)])
def test_qq_envelope_contains_normal_but_not_skewed_residuals(fit, skew, min_fraction, max_fraction):
    simulated = fit.simulate(seed=1)
    ax = lc.plot.qq(fit.model.fit(simulated.assign(y=np.exp(skew * simulated.y) if skew else simulated.y)), seed=2)
    is_outside = ~ax.collections[0].get_paths()[0].contains_points(get_artist_data(ax, "Observed")[1:-1])
    assert min_fraction <= is_outside.mean() <= max_fraction


def test_residual_plot_matches_fitted_values_and_residuals(fit):
    points = lc.plot.residuals(fit).collections[0].get_offsets()
    assert_allclose(points, np.column_stack([fit.fittedvalues, fit.residuals("standardised")]))


@pytest.mark.parametrize("serial", [None, "ar1", "toeplitz", "exponential", "unstructured"])
@pytest.mark.parametrize("use_dates", [False, True])
def test_forecast_matches_subject_prediction(serial, use_dates):
    numeric_fit = lc.MixedModel("y ~ t + g + (0 + t | id)", time="t", serial=serial).fit(FRAME)
    fit = (
        numeric_fit.model.fit(FRAME.assign(t=pd.Timestamp("2020-01-01") + pd.to_timedelta(FRAME.t, "D")))
        if use_dates
        else numeric_fit
    )
    times, means = get_artist_data(lc.plot.forecast(fit, 7), "Prediction").T
    assert_allclose(means, numeric_fit.predict(pd.DataFrame({"id": 7, "g": "b", "t": times}))["mean"], atol=1e-7)
    assert times[-1] > 4 or serial == "unstructured"


def test_cell_means_model_has_one_bin_per_cell_and_forecasts():
    fit = lc.MixedModel("y ~ g * C(t)", subject="id", time="t", serial="cs").fit(FRAME)
    assert_allclose(get_artist_data(lc.plot.residuals(fit), "Local mean")[:, 1], np.zeros(10), atol=1e-9)
    assert list(get_artist_data(lc.plot.forecast(fit, 1), "Prediction")[:, 0]) == [0, 1, 2, 3, 4]


def test_column_name_is_not_parsed_as_mathtext():
    fit = lc.MixedModel("`cost $^$` ~ t + (1 | id)", time="t").fit(FRAME.rename(columns={"y": "cost $^$"}))
    ax = lc.plot.profiles(fit)
    ax.figure.canvas.draw()
    assert "cost" in ax.get_ylabel()


def test_missing_plot_input_raises_descriptive_error():
    with pytest.raises(lc.ModelError, match="time="):
        lc.plot.variogram(lc.MixedModel("y ~ t + (1 | id)").fit(FRAME))
    with pytest.raises(lc.DataError, match="'x' changes"):
        lc.plot.forecast(lc.MixedModel("y ~ x + (1 | id)", time="t").fit(FRAME), 1)


@pytest.fixture(scope="module")
def posterior():
    frame = lc.datasets.simulate_marker(40, "iou", seed=1)
    return lc.MixedModel("y ~ t + (1 | id)", time="t", serial="iou").sample(frame, draws=1000, seed=1)


def test_trace_plots_each_chain(posterior):
    assert_allclose([line.get_ydata() for line in lc.plot.trace(posterior, "alpha").lines], posterior.draws["alpha"])
    assert [ax.get_ylabel() for ax in lc.plot.trace(posterior).axes] == list(posterior.draws)
    with pytest.raises(lc.ModelError, match="no parameter 'rho'"):
        lc.plot.trace(posterior, ["t", "rho"])


def test_density_matches_chain_mass_and_mean(posterior):
    *curves, interval_line = lc.plot.density(posterior, "t", level=0.9).lines
    for line, chain in zip(curves, posterior.draws["t"], strict=True):
        x, mass = line.get_xdata(), line.get_ydata() * np.diff(line.get_xdata())[0]
        assert (mass.sum(), x @ mass) == pytest.approx((1, chain.mean()), abs=2e-3)
    assert_allclose(interval_line.get_xdata(), posterior.table(0.9).loc["t", ["hdi_lower", "hdi_upper"]])


def test_mean_path_matches_predictive_median(posterior):
    *path_lines, mean_line, visit_line = lc.plot.paths(posterior, 3, lines=7, seed=1).lines
    assert (len(path_lines), len(visit_line.get_xdata())) == (7, 10)
    medians = posterior.predict(pd.DataFrame({"id": 3, "t": mean_line.get_xdata()}), 0.5)
    assert_allclose(mean_line.get_ydata(), medians[0.5], atol=0.05)


@pytest.fixture(scope="module")
def median_posterior():
    frame = lc.datasets.simulate_skewed(600, "heteroscedastic", seed=1).assign(arm=lambda frame: frame.id % 2)
    with pytest.warns(lc.ConvergenceWarning):
        return lc.MedianModel("y ~ x + z", subject="id", time="t", by="arm").sample(frame, 1, 100, 200, seed=1)


def test_quartile_curves_match_empirical_fractions(median_posterior):
    ax = lc.plot.quartiles(median_posterior)
    for points, curves in zip(ax.collections, np.reshape(ax.lines, (2, 3)), strict=True):
        t, y = points.get_offsets().T
        assert_allclose([np.mean(y < np.interp(t, *line.get_data())) for line in curves], [0.5, 0.25, 0.75], atol=0.08)


def test_trend_and_error_density_plots_match_data(median_posterior):
    t, curve = lc.plot.trend(median_posterior).lines[0].get_data()
    assert_allclose(curve, (t - 2) ** 2, atol=0.5)
    ax = lc.plot.error_density(median_posterior, 1)
    heights, edges, _ = ax.patches[0].get_data()
    assert_allclose(heights, np.interp((edges[1:] + edges[:-1]) / 2, *ax.lines[0].get_data()), atol=0.2)
    with pytest.raises(lc.ModelError, match=r"group must be one of \[0, 1\]"):
        lc.plot.error_density(median_posterior)


def test_normal_score_variogram_matches_true_variogram(median_posterior):
    ax = lc.plot.variogram(median_posterior, group=0, bins=4)
    lags, observed = ax.collections[0].get_offsets().T
    assert_allclose([observed, ax.lines[0].get_ydata()], [1 - 0.7 * np.exp(-lags / 3)] * 2, atol=0.16)


@pytest.fixture(scope="module")
def joint_fit():
    return lc.CopulaModel(*MIXED_MARGINS, copula="frank", dependence="t").fit(simulate_joint_data(1, 1500))


def test_corrgram_matches_outcome_by_visit_correlations(joint_fit):
    wide_frame = simulate_joint_data(1, 1500).dropna().pivot(index="id", columns="t", values=["y", "z"])
    ax = lc.plot.corrgram(joint_fit)
    assert_allclose(ax.images[0].get_array(), wide_frame.corr())
    assert ax.get_yticklabels()[7].get_text() == "z 1"


@pytest.mark.parametrize("resolution", [1e-6, 1])
def test_kendall_plot_is_diagonal_under_independence_with_ties(resolution):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"id": range(1500), "t": 0, "y": rng.normal(size=1500), "z": rng.normal(size=1500)})
    margins = (lc.VisitModel(f"{y} ~ 1", subject="id", time="t") for y in "yz")
    fit = lc.CopulaModel(*margins).fit(frame.assign(y=(frame.y / resolution).round(), z=(frame.z / resolution).round()))
    expected, observed = lc.plot.kendall(fit).axes[0].collections[0].get_offsets().T
    assert (expected.mean(), observed.mean()) == pytest.approx((0.25, 0.25), abs=0.01)
    assert np.abs(observed - expected).max() < (0.05 if resolution < 1 else 0.15)


def test_kendall_plot_has_one_panel_per_visit(joint_fit):
    assert [ax.get_title() for ax in lc.plot.kendall(joint_fit).axes] == [f"t {t}" for t in range(6)]


def test_contours_contain_nominal_fraction_of_normal_scores(joint_fit):
    fit = joint_fit.model.fit(joint_fit.simulate(seed=1))
    ax = lc.plot.contours(fit)
    outlines = [matplotlib.path.Path(path.vertices) for path in ax.collections[1].get_paths()]
    assert_allclose(
        [outline.contains_points(fit.scores()).mean() for outline in outlines], [0.99, 0.95, 0.8, 0.5], atol=0.03
    )


def test_dependence_plot_matches_tau_by_time_and_group(joint_fit):
    times, taus = get_artist_data(lc.plot.dependence(joint_fit), "Fitted").T
    assert_allclose(taus, joint_fit.dependence(pd.DataFrame({"t": times})).tau)
    grouped_fit = lc.CopulaModel(*MIXED_MARGINS, dependence="g + C(t)").fit(simulate_joint_data(1))
    assert_allclose(
        get_artist_data(lc.plot.dependence(grouped_fit), "g b")[:, 1], grouped_fit.dependence().loc["b"].tau
    )
    with pytest.raises(lc.ModelError, match="along"):
        lc.plot.dependence(joint_fit, "x")


@pytest.mark.parametrize("measure", ["bias", "coverage"])
def test_study_plot_matches_table(measure):
    result = studies.run_study(estimators={"t": studies.estimate_t_interval}, scenarios={"n": [3, 9]}, replicates=50)
    ax = getattr(lc.plot, measure)(result)
    assert_allclose(ax.containers[0].lines[0].get_xdata().astype(float), result.table()[measure])
    assert [label.get_text() for label in ax.get_yticklabels()] == ["n 3, mu", "n 9, mu"]


def fit_with_visit_columns(formula, row_count, frame=FRAME):
    """Fit with `row_count` rows for subject 0. `visit`, `late` and `squared` are functions of the scheduled time."""
    frame = frame.assign(visit="V" + FRAME.t.astype(str), late=FRAME.t > 1, squared=FRAME.t**2)
    frame, complete_rows = frame[(FRAME.id > 0) | (FRAME.t < row_count)], frame[FRAME.id == 0]
    return lc.MixedModel(f"y ~ {formula} + (1 | id)", time="t").fit(frame), complete_rows


@pytest.mark.parametrize("row_count", [1, 2, 4])
@pytest.mark.parametrize("formula", ["visit * g", "late", "t + squared"])
def test_forecast_updates_time_determined_predictors(formula, row_count):
    fit, complete_rows = fit_with_visit_columns(formula, row_count)
    expected = np.column_stack([complete_rows.t, fit.predict(complete_rows)["mean"]])
    assert_allclose(get_artist_data(lc.plot.forecast(fit, 0), "Prediction"), expected)


def test_forecast_uses_visit_windows():
    fit, complete_rows = fit_with_visit_columns("visit", 1, FRAME.assign(t=FRAME.t + np.cos(FRAME.index) / 4))
    assert get_artist_data(lc.plot.forecast(fit, 0), "Prediction")[-1, 1] == pytest.approx(
        fit.predict(complete_rows)["mean"].iloc[-1]
    )


def test_forecast_reports_time_varying_covariate():
    with pytest.raises(lc.DataError, match=r"'x' changes within subjects.*new="):
        lc.plot.forecast(fit_with_visit_columns("x", 1)[0], 0)
    fit, _ = fit_with_visit_columns("t + x", 3, FRAME.assign(x=FRAME.x.where(FRAME.id > 0, 1)))
    assert lc.plot.forecast(fit, 0).get_title() == "Subject 0, with x held constant"
