"""On random designs, results are invariant to row order, subject ids and units."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support.designs import simulate_panel

import longcop as lc

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 20))]
INTEGER_LAG_STRUCTURES = ("ar1", "toeplitz")
STRUCTURES = [
    None,
    "cs",
    *INTEGER_LAG_STRUCTURES,
    "exponential",
    "matern32",
    "unstructured",
    "brownian",
    "iou",
    "convolution",
]


def simulate_data(seed):
    rng = np.random.default_rng(seed)
    frame = simulate_panel(rng, rng.integers(40, 90), times=(1, 2, 3, 4, 6), keep_probability=0.85, noise_sd=0.6)
    return frame.assign(z=0.6 * frame.y + rng.normal(size=len(frame)) + rng.normal(size=90)[frame.id])


def transform_frame(frame, seed, integer_lags=False):
    """Return `frame` with shuffled rows, new ids and rescaled units, and the scale factor of y."""
    rng = np.random.default_rng(seed + 100)
    subject_ids = np.array([f"s{index}" for index in rng.permutation(frame.id.max() + 1)])
    y_scale, z_scale, t_scale = 10.0 ** rng.uniform(-6, 6, 3)
    columns = {"id": subject_ids[frame.id], "y": frame.y * y_scale, "z": frame.z * z_scale}
    return frame.assign(**columns, t=frame.t * (3 if integer_lags else t_scale)).sample(
        frac=1, random_state=rng
    ), y_scale


def make_mixed_model(y="y", serial="exponential"):
    random_terms = "" if serial in ("cs", "toeplitz", "unstructured") else " + (1 | id)"
    return lc.MixedModel(f"{y} ~ x + t + g{random_terms}", subject="id", time="t", serial=serial)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("serial", STRUCTURES)
def test_mixed_fit_is_invariant_to_order_ids_and_units(serial, seed):
    transformed_frame, y_scale = transform_frame(frame := simulate_data(seed), seed, serial in INTEGER_LAG_STRUCTURES)
    reference_fit, transformed_fit = (
        make_mixed_model(serial=serial).fit(frame, "ml", threads=1),
        make_mixed_model(serial=serial).fit(transformed_frame, "ml", threads=2),
    )
    assert transformed_fit.llf + len(frame) * np.log(y_scale) == pytest.approx(reference_fit.llf, abs=1e-5)
    assert_allclose(transformed_fit.tvalues, reference_fit.tvalues, rtol=2e-3, atol=2e-3)
    assert_allclose(
        transformed_fit.predict(transformed_frame).sort_index()["mean"] / y_scale,
        reference_fit.predict(frame)["mean"],
        atol=5e-3,
    )
    assert_allclose(
        transformed_fit.residuals("innovation").sort_index(), reference_fit.residuals("innovation"), atol=5e-3
    )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("model_type", [lc.VisitModel, lc.MedianModel])
def test_visit_and_median_fits_are_invariant_to_order_ids_and_units(model_type, seed):
    transformed_frame, y_scale = transform_frame(frame := simulate_data(seed), seed)
    reference_fit, transformed_fit = (
        model_type("y ~ x + g", subject="id", time="t").fit(data) for data in (frame, transformed_frame)
    )
    assert_allclose(
        [transformed_fit.params / y_scale, transformed_fit.bse / y_scale],
        [reference_fit.params, reference_fit.bse],
        1e-4,
        1e-5,
    )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("scores", ["marginal", "innovation"])
@pytest.mark.parametrize("family", lc.copulas.FAMILIES)
def test_joint_fit_is_invariant_to_outcome_swap(family, scores, seed):
    rotations = lc.copulas.FAMILIES[family].rotations
    rotation, frame = rotations[(seed + 1) % len(rotations)], simulate_data(seed)
    frame["z"] *= -1 if rotation in (90, 270) else 1
    options = {"copula": family, "scores": scores, "dependence": "g"}
    reference_fit = lc.CopulaModel(
        make_mixed_model("y"), make_mixed_model("z", "cs"), rotation=rotation, **options
    ).fit(frame, threads=1)
    swapped_model = lc.CopulaModel(
        make_mixed_model("z", "cs"), make_mixed_model("y"), rotation=-rotation % 360, **options
    )
    transformed_fit = swapped_model.fit(transform_frame(frame, seed)[0], threads=2)
    assert transformed_fit.copula_llf == pytest.approx(reference_fit.copula_llf, abs=0.01)
    assert_allclose(
        transformed_fit.dependence()[["tau", "tau_se"]], reference_fit.dependence()[["tau", "tau_se"]], atol=1e-3
    )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("model", [make_mixed_model(serial="iou"), lc.MedianModel("y ~ x + g", subject="id", time="t")])
def test_posterior_is_invariant_within_monte_carlo_error(model, seed):
    transformed_frame, y_scale = transform_frame(frame := simulate_data(seed), seed)
    reference_table, transformed_table = (
        model.sample(data, seed=seed).table().loc[["x", "g[T.b]"]] for data in (frame, transformed_frame)
    )
    monte_carlo_se = np.hypot(reference_table.mcse, transformed_table.mcse / y_scale)
    assert (abs(transformed_table["mean"] / y_scale - reference_table["mean"]) < 4.5 * monte_carlo_se).all()
    pd.testing.assert_series_equal(transformed_table.sd / y_scale, reference_table.sd, rtol=0.15)
