"""Exceeding a documented limit raises an error that gives the limit, using at most 1 GB of additional memory."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import longcop as lc

resource = pytest.importorskip("resource")
pytestmark = [pytest.mark.capped, pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="needs Linux")]


@pytest.fixture(autouse=True)
def _limit_address_space():
    original_limits = resource.getrlimit(resource.RLIMIT_AS)
    used_bytes = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used_bytes + 2**30, original_limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_AS, original_limits)


def simulate_visits(subject_count, visit_count=4, **extra_columns):
    rng, n = np.random.default_rng(0), subject_count * visit_count
    frame = pd.DataFrame({"id": np.arange(n) // visit_count, "t": np.arange(n) % visit_count, "row": np.arange(n)})
    return frame.assign(**dict(zip("xyz", rng.normal(size=(3, n)), strict=True))).assign(**extra_columns)


def make_mixed_model(formula="y ~ x", **options):
    return lc.MixedModel(formula, subject="id", time="t", **options)


def make_median_model(formula="y ~ x", **options):
    return lc.MedianModel(formula, subject="id", time="t", **options)


def make_oversized_frame():
    return pd.DataFrame({name: np.broadcast_to(1.0, 100_000_001) for name in ("id", "t", "x", "y")}, copy=False)


def run_study(replicates, **options):
    return lc.study(
        lambda rng, **_: 0, {"a": lambda *_: {"a": 0}}, truth={"a": 0}, replicates=replicates, seed=1, **options
    )


def make_text_ids(frame):
    return frame.id.astype(str) + "a"


LARGE_COUNT, SMALL_COUNT = 200_000, 30
CASES = {
    "rows": (lambda: make_mixed_model().fit(make_oversized_frame()), "100,000,000"),
    "characters": (lambda: make_mixed_model("y ~ " + "x + " * 3000 + "x"), "10,000"),
    "terms": (lambda: make_mixed_model("y ~ " + "*".join(f"v{i}" for i in range(60))), "1,000"),
    "nesting": (lambda: make_mixed_model("y ~ " + "log(" * 90 + "x" + ")" * 90), "30"),
    "basis": (lambda: make_mixed_model("y ~ bs(x, df=1000000)").fit(simulate_visits(LARGE_COUNT)), "100"),
    "an id as a factor": (lambda: make_mixed_model("y ~ C(id)").fit(simulate_visits(LARGE_COUNT)), "1,000"),
    "a text id as a term": (
        lambda: make_mixed_model("y ~ x * name").fit(simulate_visits(LARGE_COUNT, name=make_text_ids)),
        "1,000",
    ),
    "an id as a random effect": (
        lambda: make_mixed_model("y ~ (C(id) | id)").fit(simulate_visits(LARGE_COUNT)),
        "1,000|20",
    ),
    "an id in a median model": (lambda: make_median_model("y ~ C(id)").fit(simulate_visits(LARGE_COUNT)), "1,000"),
    "an id in its scale": (lambda: make_median_model(scale="C(id)").sample(simulate_visits(LARGE_COUNT)), "1,000"),
    "an id as its groups": (lambda: make_median_model(by="id").sample(simulate_visits(LARGE_COUNT)), "20"),
    "an id as variance_by": (lambda: make_mixed_model(variance_by="id").fit(simulate_visits(LARGE_COUNT)), "100"),
    "an id as dependence": (
        lambda: lc.CopulaModel(make_mixed_model(), make_mixed_model("z ~ x"), dependence="C(id)").fit(
            simulate_visits(LARGE_COUNT)
        ),
        "1,000|500",
    ),
    "fixed effects": (
        lambda: make_mixed_model("y ~ C(id % 900) * C(row % 899)").fit(simulate_visits(LARGE_COUNT)),
        "1,000",
    ),
    "cells": (lambda: make_mixed_model("y ~ C(id % 999)").fit(simulate_visits(520_000)), "2,000,000,000"),
    "random effects": (lambda: make_mixed_model("y ~ (C(id % 900) | id)").fit(simulate_visits(LARGE_COUNT)), "20"),
    "size": (lambda: make_mixed_model().fit(simulate_visits(SMALL_COUNT, x=lambda frame: frame.x * 1e70)), "1e\\+?60"),
    "unstructured times": (
        lambda: make_mixed_model(serial="unstructured").fit(simulate_visits(LARGE_COUNT, t=lambda frame: frame.row)),
        "50",
    ),
    "lags": (
        lambda: make_mixed_model(serial="toeplitz").fit(simulate_visits(SMALL_COUNT, t=lambda frame: frame.t**20)),
        "100",
    ),
    "visits": (
        lambda: make_mixed_model(serial=lc.serial.Convolution(knots=50)).fit(simulate_visits(2, LARGE_COUNT)),
        "1,?000",
    ),
    "knots": (lambda: lc.serial.Convolution(knots=10**9), "10,000"),
    "times": (lambda: lc.serial.Brownian().covariance(np.arange(LARGE_COUNT)), "10,000"),
    "visit model": (
        lambda: lc.VisitModel("y ~ x", subject="id", time="row").fit(simulate_visits(LARGE_COUNT)),
        "500",
    ),
    "bootstrap": (lambda: make_mixed_model().fit(simulate_visits(SMALL_COUNT)).bootstrap(10**9), "10,000,000"),
    "chains": (lambda: make_mixed_model().sample(simulate_visits(SMALL_COUNT), chains=10**6), "64"),
    "draws": (lambda: make_mixed_model().sample(simulate_visits(SMALL_COUNT), chains=64, draws=10**7), "8 GB"),
    "median knots": (lambda: lc.Spline(knots=10**6), "100"),
    "median rows": (lambda: make_median_model().sample(simulate_visits(510_000)), "2,000,000"),
    "median coefficients": (lambda: make_median_model("y ~ C(id % 900)").sample(simulate_visits(LARGE_COUNT)), "200"),
    "replicates": (lambda: run_study(10**9), "100,000,000"),
    "scenarios": (lambda: run_study(1, scenarios={name: range(1000) for name in "bcd"}), "100,000"),
}


@pytest.mark.parametrize("name", CASES)
def test_exceeded_limit_raises_error_with_limit_value(name):
    call, limit_pattern = CASES[name]
    with pytest.raises((lc.DataError, lc.ModelError)) as error:
        call()
    assert re.search(rf"\b({limit_pattern})\b", str(error.value)), error.value


def test_markov_structure_has_no_visit_limit():
    assert make_mixed_model(serial="ar1").fit(simulate_visits(2, 500_000), threads=1).converged
