"""Simulation checks of the joint model on growth data: coverage, test size, power and family selection."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from support.calibration import run_in_parallel

import longcop as lc
from longcop import copulas

pytestmark = pytest.mark.slow
TAU, REPLICATE_COUNT = 0.45, 1000
FAMILIES = {name: family for name, family in copulas.FAMILIES.items() if family.is_candidate}
TERMS = "female + breastfeeding + month + haemoglobin"
MARGINS = (
    lc.MixedModel(f"height ~ {TERMS} + (1 | id)", time="month", serial="ar1"),
    lc.MixedModel(f"weight ~ {TERMS} + (1 + month || id)", serial="cs"),
)
VISIT_MARGINS = [lc.VisitModel(f"{outcome} ~ {TERMS}", subject="id", time="month") for outcome in ("height", "weight")]


def simulate_growth(family, seed, subject_count=150):
    copula = FAMILIES[family].from_tau(TAU, df=4 if family == "t" else None)
    return lc.datasets.simulate_child_growth(subject_count, copula, seed)


def compute_coverage(lower, upper, truth=TAU):
    return np.mean((lower < truth) & (truth < upper))


def compute_replicate_metrics(model, frame, seed, truth):
    fit = model.fit(frame, threads=1)
    metrics = {"sandwich covers": compute_coverage(*fit.dependence()[["tau_lower", "tau_upper"]].to_numpy().T, truth)}
    for name, dependence in (("by visit", "C(month)"), ("spline", "bs(month, df=3)"), ("by sex", "female")):
        varying_fit = replace(model, dependence=dependence).fit(frame, threads=1)
        metrics[f"{name} covers"] = compute_coverage(
            *varying_fit.dependence()[["tau_lower", "tau_upper"]].to_numpy().T, truth
        )
        metrics[f"{name} rejects"] = np.nan if varying_fit.singular else varying_fit.test_constancy().pvalue <= 0.05
    return metrics | {"gof rejects": fit.gof(999, seed=seed).pvalue <= 0.05}


def assert_nominal_rates(title, means):
    print(f"\n{title}\n{means.round(3).to_string()}")
    assert means.filter(like="covers").between(0.92, 0.97).all()
    assert means.filter(like="rejects").between(0.03, 0.08).all()


@pytest.mark.parametrize("family", FAMILIES)
def test_marginal_score_inference_has_nominal_rates(family):
    def run_replicate(seed):
        frame = simulate_growth(family, seed)
        metrics = compute_replicate_metrics(lc.CopulaModel(*MARGINS, copula=family), frame, seed, TAU)
        visit_fit = lc.CopulaModel(*VISIT_MARGINS, copula=family, dependence="C(month)").fit(frame, threads=1)
        metrics["visit margins covers"] = compute_coverage(
            *visit_fit.dependence()[["tau_lower", "tau_upper"]].to_numpy().T
        )
        selected = lc.CopulaModel(*MARGINS, copula="auto").fit(frame, threads=1)
        metrics["auto is right"] = (selected.copula.name, selected.copula.rotation) == (family, 0)
        for candidate in selected.candidates:
            if candidate.copula.rotation == 0 and candidate.copula.name != family:
                metrics[f"power against {candidate.copula.name}"] = candidate.gof(999, seed=seed).pvalue <= 0.05
        return metrics

    assert_nominal_rates(family, run_in_parallel(run_replicate, REPLICATE_COUNT).astype(float).mean())


@pytest.mark.parametrize("subject_count", [30, 60])
def test_small_sample_coverage_and_size_are_near_nominal(subject_count):
    """With 30 subjects, about ten are observed at the last visit."""

    def run_replicate(seed):
        frame, metrics = simulate_growth("gaussian", seed, subject_count), {}
        for name, margins in (("mixed", MARGINS), ("visit", VISIT_MARGINS)):
            try:
                fit = lc.CopulaModel(*margins, dependence="C(month)").fit(frame, threads=1)
                metrics[f"{name}: last visit covers"] = compute_coverage(
                    *fit.dependence().iloc[-1][["tau_lower", "tau_upper"]]
                )
                metrics[f"{name}: constancy rejects"] = fit.test_constancy().pvalue <= 0.05
            except lc.DataError:
                pass
        return metrics

    means = run_in_parallel(run_replicate, REPLICATE_COUNT).astype(float).mean()
    print(f"\n{subject_count} children\n{means.round(3).to_string()}")
    assert (means.filter(like="covers") > 0.88).all()
    assert (means.filter(like="rejects") < 0.09).all()


def fit_innovation_model(family):
    """Return the fit from which the replicates are simulated."""
    model = lc.CopulaModel(*MARGINS, copula=family, df=4 if family == "t" else None, scores="innovation")
    return model.fit(simulate_growth(family, 0))


@pytest.mark.parametrize("family", FAMILIES)
def test_innovation_score_inference_has_nominal_rates(family):
    true_fit = fit_innovation_model(family)
    metrics = run_in_parallel(
        lambda seed: compute_replicate_metrics(true_fit.model, true_fit.simulate(seed), seed, true_fit.copula.tau),
        REPLICATE_COUNT,
    )
    assert_nominal_rates(f"{family}, tau {true_fit.copula.tau:.2f}", metrics.astype(float).mean())


@pytest.mark.parametrize("scores", ["marginal", "innovation"])
@pytest.mark.parametrize("family", FAMILIES)
def test_bootstrap_intervals_have_nominal_coverage(family, scores):
    model, generate, tau = lc.CopulaModel(*MARGINS, copula=family), partial(simulate_growth, family), TAU
    if scores == "innovation":
        true_fit = fit_innovation_model(family)
        model, generate, tau = true_fit.model, true_fit.simulate, true_fit.copula.tau

    def run_replicate(seed):
        fit, methods = model.fit(generate(seed), threads=1), ("subject", "parametric")
        results = {method: fit.bootstrap(500, method, seed=10_000 + seed, threads=1) for method in methods}
        return {
            f"{method} covers": compute_coverage(*result.conf_int().loc["tau"], tau)
            for method, result in results.items()
        }

    assert_nominal_rates(f"{family}, {scores}", run_in_parallel(run_replicate, REPLICATE_COUNT).mean())
