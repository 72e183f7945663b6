"""Mixed models compared with the fastest peer, from a frame and a formula to estimates and standard errors."""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from harness import (
    Comparison,
    format_time,
    import_optional,
    measure_peak_memory,
    print_comparisons,
    print_table,
    run_r_script,
    time_call,
)
from scipy.signal import lfilter

import longcop as lc

SLOPE_FORMULA = "y ~ t + x + arm + (1 + t | id)"


def simulate_trial(row_count, visit_count=10, irregular=False, missing=0.1, serial=0.6):
    """Return a two-arm trial of about `row_count` rows, with visits missing at random."""
    rng = np.random.default_rng(row_count)
    shape = round(row_count / visit_count / (1 - missing)), visit_count
    visit = np.broadcast_to(np.arange(visit_count), shape)
    t = visit + irregular * rng.uniform(-0.45, 0.45, shape)
    ids, x, effects = np.arange(shape[0]), rng.normal(size=shape), rng.normal(size=(2, shape[0], 1))
    y = (
        1
        + x
        + effects[0]
        + (0.2 + 2 / visit_count * effects[1]) * t
        + lfilter([1], [1, -serial], rng.normal(size=shape))
    )
    columns = {"id": ids.repeat(visit_count), "visit": visit.ravel(), "t": t.ravel(), "x": x.ravel(), "y": y.ravel()}
    frame = pd.DataFrame(columns).assign(arm=lambda f: f.id % 2)
    return frame[rng.uniform(size=len(frame)) >= missing].reset_index(drop=True)


def fit_with_longcop(frame, formula, threads=1, **options):
    fit = lc.MixedModel(formula, **options).fit(frame, threads=threads)
    fit.params, fit.bse  # noqa: B018
    return fit


def fit_with_mixedlm_rs(peer, frame):
    fit = peer.mixedlm("y ~ t + x + arm", frame, groups="id", re_formula="~t").fit()
    return fit.llf, fit.bse


def fit_with_mixedlm(peer, frame):
    fit = peer.lmer(SLOPE_FORMULA, frame)
    return fit.logLik().value, fit.vcov()


def make_comparison(label, frame, fit, peer, peer_result, target_ratio):
    seconds, result = time_call(fit, 1)
    agreement = f"llf {result.llf - peer_result['llf']:+.0e}" if peer_result else ""
    return Comparison(
        f"{label}, {len(frame):,} rows", peer, seconds, peer_result and peer_result["seconds"], target_ratio, agreement
    )


def compare_with_python_peers():
    for row_count in (1000, 33_000, 650_000):
        for irregular in (False, True):
            frame = simulate_trial(row_count, irregular=irregular, serial=0)
            peers = {"mixedlm_rs": fit_with_mixedlm_rs} | ({"mixedlm": fit_with_mixedlm} if row_count == 1000 else {})
            for name, fit_with_peer in peers.items():
                peer_result = None
                if peer := import_optional(name):
                    with warnings.catch_warnings(action="ignore"):
                        seconds, (llf, _) = time_call(partial(fit_with_peer, peer, frame), 1)
                    peer_result = {"seconds": seconds, "llf": llf}
                label = "Intercept and slope" + ", irregular times" * irregular
                yield make_comparison(
                    label,
                    frame,
                    partial(fit_with_longcop, frame, SLOPE_FORMULA),
                    name.replace("_", "-"),
                    peer_result,
                    1 if row_count == 1000 else 2,
                )


def compare_with_r_peers():
    lme = "lme(y ~ t + x + arm, data, {}, {}, control = lmeControl(apVar = FALSE))"
    cases = [
        (
            "Intercept with AR(1)",
            simulate_trial(33_000),
            "y ~ t + x + arm + (1 | id)",
            "ar1",
            "nlme",
            100,
            lme.format("~1 | id", "corAR1(form = ~t | id)"),
        ),
        (
            "Slope with exponential errors",
            simulate_trial(33_000, irregular=True),
            SLOPE_FORMULA,
            "exponential",
            "nlme",
            100,
            lme.format("~t | id", "corExp(form = ~t | id)"),
        ),
        *(
            (
                "Unstructured, 10 visits",
                simulate_trial(row_count),
                "y ~ x + arm * C(visit)",
                "unstructured",
                "mmrm",
                50,
                "mmrm(y ~ x + arm * visit + us(visit | id), data)",
            )
            for row_count in (1000, 33_000)
        ),
    ]
    for label, frame, formula, serial, package, target_ratio, call in cases:
        peer_result = run_r_script(package, "mixed_peers.R", frame, package, call)
        yield make_comparison(
            label,
            frame,
            partial(fit_with_longcop, frame, formula, subject="id", time="t", serial=serial),
            package,
            peer_result,
            target_ratio,
        )


def measure_scaling():
    options = {"time": "t", "serial": "exponential"}
    for row_count, visit_count in ((10**5, 10), (10**6, 10), (10**7, 10), (10**5, 5000), (10**6, 50_000)):
        design = f"{row_count}, {visit_count}, irregular=True, missing=0"
        peak_mb = measure_peak_memory(
            f"from mixed import *; frame = simulate_trial({design}); "
            "fit_with_longcop(simulate_trial(99), SLOPE_FORMULA)",
            f"fit_with_longcop(frame, SLOPE_FORMULA, 2, **{options})",
        )
        frame = simulate_trial(row_count, visit_count, irregular=True, missing=0)
        one_thread_seconds, two_thread_seconds = (
            time_call(partial(fit_with_longcop, frame, SLOPE_FORMULA, threads, **options))[0] for threads in (1, 2)
        )
        matrix_mb = row_count * (4 + 2 + 1) * 8 / 2**20
        yield [
            f"{row_count:,}",
            f"{visit_count:,}",
            format_time(one_thread_seconds),
            f"{one_thread_seconds / row_count * 1e9:.0f}",
            f"{one_thread_seconds / two_thread_seconds:.2f}",
            f"{peak_mb / matrix_mb:.1f}",
        ]


def print_result_method_timings():
    actions = {
        "fit": lambda fit, frame: fit_with_longcop(frame, SLOPE_FORMULA, time="t", serial="exponential"),
        "summary": lambda fit, frame: str(fit.summary()),
        "anova": lambda fit, frame: fit.anova(),
        "robust": lambda fit, frame: fit.robust().table(),
        "random_effects": lambda fit, frame: fit.random_effects,
        "innovations": lambda fit, frame: fit.residuals("innovation"),
        "predict": lambda fit, frame: fit.predict(frame),
        "simulate": lambda fit, frame: fit.simulate(1),
    }
    frames = [
        simulate_trial(1000, irregular=True),
        simulate_trial(33_000, irregular=True),
        simulate_trial(200_000, 10_000, irregular=True),
    ]
    fits = [actions["fit"](None, frame) for frame in frames]

    def time_action(action, fit, frame):
        return time_call(lambda: action(replace(fit), frame), 0.2)[0]  # A copy has nothing cached.

    rows = (
        [name, *(format_time(time_action(action, *pair)) for pair in zip(fits, frames, strict=True))]
        for name, action in actions.items()
    )
    print_table(["Call", *(f"{fit.nobs:,} rows, {fit.n_subjects:,} subjects" for fit in fits)], rows)


def main():
    print_comparisons(row for rows in (compare_with_python_peers(), compare_with_r_peers()) for row in rows)
    print()
    header = ["Rows", "Visits each", "One thread", "ns per row", "Gain from two threads", "Peak memory over X, Z and y"]
    print_table(header, measure_scaling())
    print()
    print_result_method_timings()
