"""Ranking fits, and likelihood-ratio tests between nested ones."""

import numpy as np
import pytest
from scipy import stats
from support.designs import simulate_panel

import longcop as lc

FRAME = simulate_panel(np.random.default_rng(1), 50, slope_sd=0.1, keep_probability=0.9)


def fit_model(terms, frame=FRAME, method="reml", **options):
    return lc.MixedModel(f"y ~ {terms}", subject="id", time="t", **options).fit(frame, method)


def test_different_fixed_effects_are_refitted_by_ml():
    table = lc.compare(fit_model("x + (1 | id)"), fit_model("x + g * t + (1 | id)"))
    statistic = 2 * (fit_model("x + g * t + (1 | id)", method="ml").llf - fit_model("x + (1 | id)", method="ml").llf)
    assert list(table.method) == ["ml", "ml"]
    assert table.aic.is_monotonic_increasing
    assert list(table.loc[1, ["versus", "df", "statistic", "p"]]) == pytest.approx(
        [0, 3, statistic, stats.chi2.sf(statistic, 3)]
    )


def test_recoded_but_not_reordered_fixed_effects_are_refitted():
    assert set(lc.compare(fit_model("x + t"), fit_model("x + I(t * 12)", serial="cs")).method) == {"ml"}
    assert set(lc.compare(fit_model("x + t"), fit_model("t + x", serial="cs")).method) == {"reml"}


@pytest.mark.parametrize(
    ("reduced_spec", "full_spec", "reference"),
    [
        (("x", {}), ("x + (1 | id)", {}), "chi2(0, 1)"),
        (("x + (1 | id)", {}), ("x + (1 + t | id)", {}), "chi2(1, 2)"),
        (("x + (1 | id)", {}), ("x + (1 + t || id)", {}), "chi2(0, 1)"),
        (("x + (1 + t || id)", {}), ("x + (1 + t | id)", {}), "chi2(1)"),
        (("x", {}), ("x", {"serial": "cs"}), "chi2(1)"),
        (("x", {}), ("x", {"serial": "exponential"}), "chi2(0, 1)"),
        (("x", {"serial": "ar1"}), ("x", {"serial": "ar1", "nugget": True}), "chi2(0, 1)"),
        (("x", {"serial": "exponential"}), ("x", {"serial": "ar1", "nugget": True}), "chi2(0, 1)"),
        (("x", {}), ("x", {"serial": "exponential", "nugget": True}), None),
        (("x", {"serial": "ar1"}), ("x", {"serial": "ar1", "variance_by": "g"}), "chi2(1)"),
        (("x + (1 | id)", {"serial": "ar1"}), ("x", {"serial": "toeplitz"}), "chi2(2)"),
        (("x + (1 + t | id)", {}), ("x", {"serial": "unstructured"}), "chi2(11)"),
        (("x", {"serial": "cs", "variance_by": "t"}), ("x", {"serial": "unstructured"}), "chi2(9)"),
        (("x + (0 + x | id)", {}), ("x", {"serial": "unstructured"}), None),
        (("x", {"serial": "cs"}), ("x + (0 + t | id)", {"serial": "ar1"}), None),
        (("x", {"variance_by": "g"}), ("x", {"serial": "toeplitz"}), None),
        (("x", {}), ("t + g", {}), None),
        (("x", {}), ("x", {"serial": "brownian"}), "chi2(0, 1)"),
        (("x", {}), ("x", {"serial": "iou"}), None),
        (("x", {"serial": "brownian"}), ("x", {"serial": "iou"}), "chi2(0, 1)"),
        (("x", {"serial": lc.serial.Brownian(origin=-1)}), ("x", {"serial": "iou"}), None),
        (("x", {"serial": lc.serial.IOU(alpha=1)}), ("x", {"serial": "iou"}), "chi2(1)"),
        (("x", {"serial": lc.serial.Convolution(width=2)}), ("x", {"serial": "convolution"}), "chi2(1)"),
    ],
    ids=str,
)
def test_only_nested_models_are_tested(reduced_spec, full_spec, reference):
    row = lc.compare(fit_model(reduced_spec[0], **reduced_spec[1]), fit_model(full_spec[0], **full_spec[1])).loc[1]
    if reference is None:
        assert row[["versus", "p", "reference"]].isna().all()
        return
    dfs = [int(df) for df in reference[5:-1].split(", ")]
    tail_probabilities = [stats.chi2.sf(row.statistic, df) if df else float(row.statistic < 1e-6) for df in dfs]
    assert (row.reference, row.p) == (reference, pytest.approx(np.mean(tail_probabilities)))


def test_each_fit_is_tested_against_largest_nested_fit():
    fits = [fit_model("x", serial=serial) for serial in (None, "ar1", "cs", "toeplitz")]
    assert list(lc.compare(*fits).sort_index().versus[1:]) == [0, 0, 1 if fits[1].llf > fits[2].llf else 2]


@pytest.mark.parametrize(
    ("make_other_fit", "pattern"),
    [
        (lambda: fit_model("x", FRAME[1:]), "same rows"),
        (lambda: fit_model("x", FRAME.eval("y = 2 * y")), "responses"),
        (lambda: "fit", "results"),
    ],
)
def test_invalid_comparison_raises_value_error(make_other_fit, pattern):
    with pytest.raises(ValueError, match=pattern):
        lc.compare(fit_model("x"), make_other_fit())
