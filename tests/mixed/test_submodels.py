"""A fit's log-likelihood is at least that of each submodel, and an unbounded likelihood raises an error."""

import numpy as np
import pytest
from support.designs import simulate_panel

import longcop as lc


def compute_llf(frame, random_terms, **options):
    return lc.MixedModel(f"y ~ t {random_terms}", subject="id", time="t", **options).fit(frame).llf


@pytest.mark.parametrize("outcome", ["log_alk_phos", "log_protime", "albumin"])
@pytest.mark.parametrize("first_id", [1, 131, 157])
def test_iou_llf_is_at_least_llf_of_limiting_models(pbc, outcome, first_id):
    frame = pbc[pbc.id.between(first_id, first_id + 49)].assign(y=pbc[outcome], t=pbc.years)
    limit_llfs = compute_llf(frame, "+ (1 | id)", serial="brownian"), compute_llf(frame, "+ (1 + t || id)")
    assert compute_llf(frame, "+ (1 | id)", serial="iou") > max(limit_llfs) - 1e-5


@pytest.mark.parametrize("serial", ["ar1", "exponential", "matern32", "toeplitz"])
@pytest.mark.parametrize("seed", range(4))
def test_small_sample_llf_is_at_least_submodel_llf(serial, seed):
    frame = simulate_panel(np.random.default_rng(seed), 15, rho=(0, 0.6)[seed % 2], keep_probability=0.8)
    options = {"serial": serial, "nugget": serial != "toeplitz", "variance_by": "g"}
    reductions = [{"variance_by": None}, {"nugget": False}, {"serial": None, "nugget": False}]
    submodel_llfs = [compute_llf(frame, "+ (1 | id)", **options | reduction) for reduction in reductions]
    submodel_llfs.append(compute_llf(frame, "", **options))
    assert compute_llf(frame, "+ (1 | id)", **options) > max(submodel_llfs) - 1e-5


@pytest.mark.parametrize(
    ("formula", "options", "pattern"),
    [
        ("change ~ C(t)", {"serial": "unstructured"}, "change is 0 in all 30 rows at t=0"),
        ("change ~ C(t) + (1 | id)", {"variance_by": "t"}, "change is 0 in all 30 rows at t=0"),
        ("y ~ C(t) * baseline", {"serial": "unstructured"}, "y is fitted exactly by its predictors at t=0"),
        ("baseline ~ t + (1 | id)", {}, "varies within subjects"),
    ],
)
def test_unbounded_likelihood_error_names_visit(formula, options, pattern):
    frame = simulate_panel(np.random.default_rng(1))
    frame["baseline"] = frame.groupby("id").y.transform("first")
    with pytest.raises(lc.NoMaximumError, match=pattern):
        lc.MixedModel(formula, subject="id", time="t", **options).fit(frame.assign(change=frame.y - frame.baseline))


def test_invalid_data_do_not_raise_no_maximum_error():
    with pytest.raises(lc.DataError) as captured:
        lc.MixedModel("y ~ log(t) + (1 | id)").fit(simulate_panel(np.random.default_rng(1)))
    assert not isinstance(captured.value, lc.NoMaximumError)
