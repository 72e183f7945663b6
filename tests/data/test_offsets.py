"""A model of y with offset(w) equals the model of y - w, with w added to outputs on the response scale."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.designs import simulate_two_outcomes

import longcop as lc

FRAME = simulate_two_outcomes(np.random.default_rng(3), 30).assign(w=lambda frame: 20 * np.cos(frame.index))
FRAME = FRAME.assign(total=FRAME.y + FRAME.w).sample(frac=1, random_state=0)
NEW_ROWS = FRAME[:5]
SAMPLER_OPTIONS = {"chains": 2, "draws": 20, "warmup": 30, "seed": 1}
pytestmark = pytest.mark.filterwarnings("ignore::longcop.ConvergenceWarning")


def make_models(model_type, terms, **options):
    formulas = f"total ~ offset(w) + {terms}", f"I(total - w) ~ {terms}"
    return [model_type(formula, subject="id", time="t", **options) for formula in formulas]


MODELS = {
    "mixed": make_models(lc.MixedModel, "x + (1 | id)", serial="ar1"),
    "visit": make_models(lc.VisitModel, "x"),
    "median": make_models(lc.MedianModel, "x"),
}


@pytest.mark.parametrize("kind", MODELS)
def test_offset_fit_and_prediction_match_subtracted_response(kind, tmp_path):
    with_offset, subtracted = (model.fit(FRAME) for model in MODELS[kind])
    assert_allclose(with_offset.table(), subtracted.table())
    assert_allclose(with_offset.residuals(), subtracted.residuals(), atol=1e-9)
    assert_allclose(with_offset.predict(NEW_ROWS), subtracted.predict(NEW_ROWS) + np.outer(NEW_ROWS.w, [1, 0, 1, 1]))
    assert_allclose(with_offset.model.prepare(FRAME).fit(FRAME.total).params, with_offset.params)
    with_offset.save(tmp_path / "fit.longcop")
    assert_allclose(lc.load(tmp_path / "fit.longcop").predict(NEW_ROWS), with_offset.predict(NEW_ROWS))


@pytest.mark.parametrize(("kind", "method"), [("mixed", "draw_paths"), ("median", "draw_responses")])
def test_offset_posterior_prediction_matches_subtracted_response(kind, method):
    with_offset, subtracted = (model.sample(FRAME, **SAMPLER_OPTIONS) for model in MODELS[kind])
    assert_allclose(with_offset.predict(NEW_ROWS), subtracted.predict(NEW_ROWS).add(NEW_ROWS.w, axis=0))
    assert_allclose(
        getattr(with_offset, method)(NEW_ROWS, seed=1),
        getattr(subtracted, method)(NEW_ROWS, seed=1) + NEW_ROWS.w.to_numpy(),
    )


def test_offset_simulation_and_bootstrap_match_subtracted_response():
    with_offset, subtracted = (model.fit(FRAME) for model in MODELS["mixed"])
    assert_allclose(with_offset.simulate(1).total, subtracted.simulate(1).iloc[:, -1] + FRAME.w)
    assert_allclose(*(fit.bootstrap(5, "parametric", seed=1).replicates for fit in (with_offset, subtracted)))
    parameters = with_offset.table().estimate
    simulated = [model.simulation(FRAME, parameters).response(1) for model in MODELS["mixed"]]
    assert_allclose(simulated[0], simulated[1] + FRAME.w)


def test_offset_copula_margin_matches_subtracted_response():
    first_margin = lc.MixedModel("z ~ t + (1 | id)", time="t")
    with_offset, subtracted = (lc.CopulaModel(first_margin, model).fit(FRAME) for model in MODELS["mixed"])
    assert_allclose(with_offset.dependence(), subtracted.dependence())
    assert_allclose(with_offset.predict(NEW_ROWS)["mean"], subtracted.predict(NEW_ROWS)["mean"] + NEW_ROWS.w)
    assert_allclose(with_offset.simulate(1).total, subtracted.simulate(1).iloc[:, -1] + FRAME.w)


def test_offset_is_nested_in_its_free_coefficient_only():
    def compare_terms(*terms):
        return lc.compare(*(lc.MixedModel(f"total ~ {term} + (1 | id)").fit(FRAME) for term in terms))

    table = compare_terms("offset(w)", "w")
    assert (table.method.tolist(), table.df[1]) == (["ml", "ml"], 1)
    assert compare_terms("offset(w)", "x").df.isna().all()
    assert compare_terms("offset(w)", "1").method.tolist() == ["ml", "ml"]


def test_dependence_and_scale_formulas_reject_offset():
    with pytest.raises(lc.ModelError, match="no offset"):
        lc.MedianModel("y ~ x", subject="id", time="t", scale="offset(w)")
    with pytest.raises(lc.ModelError, match="no offset"):
        lc.CopulaModel(lc.MixedModel("y ~ (1 | id)"), lc.MixedModel("z ~ (1 | id)"), dependence="offset(w)")
