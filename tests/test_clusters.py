"""The core's clusters are separate from its series.

With independent errors, the series do not affect a fit. Grouping subjects into clusters must therefore give the same
inference as treating each cluster as one subject.
"""

import numpy as np
import pandas as pd
import pytest

import longcop as lc
from longcop._data.panel import Panel

SUBJECT_COUNT, CLUSTER_COUNT, VISIT_COUNT = 60, 20, 3
CLUSTER_OF_SUBJECT = np.arange(SUBJECT_COUNT) % CLUSTER_COUNT


def simulate_frame():
    rng = np.random.default_rng(5)
    subject = np.repeat(np.arange(SUBJECT_COUNT), VISIT_COUNT)
    site = CLUSTER_OF_SUBJECT[subject]
    x, shared_error = rng.normal(size=(2, len(subject))) + rng.normal(size=(2, CLUSTER_COUNT))[:, site]
    y, z = x + shared_error + rng.normal(size=(2, len(subject)))
    return pd.DataFrame({"id": subject, "site": site, "x": x, "y": y, "z": z})


def fit_mixed(subject):
    return lc.MixedModel("y ~ x", subject=subject).fit(simulate_frame())


def fit_median(subject):
    frame = simulate_frame().assign(t=np.arange(SUBJECT_COUNT * VISIT_COUNT))
    return lc.MedianModel("y ~ x", subject=subject, time="t", trend=None).fit(frame)


def fit_joint(subject):
    margins = [lc.MixedModel(f"{response} ~ x", subject=subject) for response in "yz"]
    return lc.CopulaModel(*margins, copula="frank").fit(simulate_frame())


STATISTICS = {
    "cr2_se": lambda subject: fit_mixed(subject).robust().bse,
    "cr2_dof": lambda subject: fit_mixed(subject).robust().dof,
    "mixed_bootstrap": lambda subject: fit_mixed(subject).bootstrap(20, seed=1).replicates,
    "median_se": lambda subject: fit_median(subject).bse,
    "median_bootstrap": lambda subject: fit_median(subject).bootstrap(20, seed=1).replicates,
    "joint_se": lambda subject: fit_joint(subject).table().loc["tau", ["se", "dof"]],
    "joint_bootstrap": lambda subject: fit_joint(subject).bootstrap(20, seed=1).replicates["tau"],
}


@pytest.mark.parametrize("name", STATISTICS)
def test_clustered_subjects_match_merged_subjects(name, monkeypatch):
    compute_statistic = STATISTICS[name]
    expected, unclustered = compute_statistic("site"), compute_statistic("id")
    monkeypatch.setattr(Panel, "clusters", CLUSTER_OF_SUBJECT)
    np.testing.assert_allclose(compute_statistic("id"), expected, rtol=1e-4)
    assert not np.allclose(unclustered, expected, rtol=1e-2)
