"""Choosing a family, and comparing joint fits."""

import numpy as np
import pytest
from support.joint_reference import MIXED_MARGINS, VISIT_MARGINS, simulate_joint_data

import longcop as lc

FRAME = simulate_joint_data(1)


def fit_joint_model(margins=MIXED_MARGINS, frame=FRAME, method="reml", **options):
    return lc.CopulaModel(*margins, **options).fit(frame, method)


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_auto_selects_true_family_and_rotation(rotation):
    base_frame = simulate_joint_data(2, 300).assign(z=lambda frame: frame.z * (-1 if rotation % 180 else 1))
    frame = fit_joint_model(frame=base_frame, copula="clayton", rotation=rotation).simulate(seed=1)
    selected, expected = (
        fit_joint_model(frame=frame, copula="auto"),
        fit_joint_model(frame=frame, copula="clayton", rotation=rotation),
    )
    assert (selected.copula, selected.aic) == (expected.copula, expected.aic)
    assert selected.aic == min(candidate.aic for candidate in selected.candidates)
    assert selected.bootstrap(20, seed=1).replicates.equals(expected.bootstrap(20, seed=1).replicates)
    assert all(candidate.margins[0] is selected.margins[0] for candidate in selected.candidates)


def test_compare_lists_all_candidates_and_independence():
    table, frank_fit = lc.compare(fit_joint_model(copula="auto", df=2)), fit_joint_model(copula="frank")
    expected = ["gaussian", "t, df 2", "frank", "clayton", "clayton 180", "gumbel", "gumbel 180", "independence"]
    assert sorted(table.index) == sorted(expected)
    assert table.aic.is_monotonic_increasing
    assert table.loc["independence", "aic"] == pytest.approx(sum(margin.aic for margin in frank_fit.margins))
    theta_row = frank_fit.table().loc["theta", ["estimate", "se", "lower", "upper"]]
    assert list(table.loc["frank", ["theta", "se", "lower", "upper", "bic"]]) == pytest.approx(
        [*theta_row, frank_fit.bic]
    )


def test_full_likelihood_fits_are_compared_by_ml():
    options = [{"scores": "innovation"}, {"margins": VISIT_MARGINS[::-1], "dependence": "C(t)"}]
    table = lc.compare(*(fit_joint_model(**fit_options) for fit_options in options)).sort_values("fit", kind="stable")
    assert set(table.method) == {"ml"}
    assert list(table.loc["gaussian", "aic"]) == pytest.approx(
        [fit_joint_model(method="ml", **fit_options).aic for fit_options in options]
    )
    assert len(table.loc["independence"]) == 2


def test_fits_with_shared_margins_keep_reml():
    table = lc.compare(fit_joint_model(), fit_joint_model(dependence="g"), fit_joint_model(copula="frank"))
    assert (set(table.method), len(table)) == ({"reml"}, 4)


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ({"scores": "innovation"}, "kinds of score"),
        ({"margins": (MIXED_MARGINS[0], VISIT_MARGINS[1])}, "different margins"),
        ({"frame": FRAME[5:]}, "same rows"),
        ({"frame": FRAME.eval("z = 2 * z")}, "responses"),
        ({"frame": FRAME.assign(x=np.sin(FRAME.x))}, "different margins"),
        ({"frame": FRAME.assign(w=FRAME.x.mask(FRAME.id == 5)), "dependence": "w"}, "different pairs"),
    ],
)
def test_invalid_comparison_raises_value_error(options, pattern):
    with pytest.raises(ValueError, match=pattern):
        lc.compare(fit_joint_model(), fit_joint_model(**options))


def test_compare_rejects_different_pairs_of_equal_count():
    frame = FRAME.dropna().reset_index()
    frame = frame.assign(u=frame.x.mask(frame.index < 9), w=frame.x.mask(frame.index >= len(frame) - 9))
    with pytest.raises(lc.ModelError, match="different pairs"):
        lc.compare(fit_joint_model(frame=frame, dependence="u"), fit_joint_model(frame=frame, dependence="w"))


def test_auto_does_not_select_wrong_sign_rotation():
    for seed in range(10):
        assert not fit_joint_model(frame=FRAME.assign(z=simulate_joint_data(100 + seed).z), copula="auto").singular


def test_compare_rejects_joint_and_single_outcome_fits():
    with pytest.raises(lc.ModelError, match="separate arguments"):
        lc.compare(fit_joint_model(), fit_joint_model().margins[0])
