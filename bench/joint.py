"""The joint model: fit and sandwich compared with the marginal fits, and the paper's full analysis."""

from functools import partial

import numpy as np
from bootstrap import REPLICATE_COUNT, make_growth_case
from copulas import fit_peer_copula, pv
from harness import (
    Comparison,
    format_time,
    measure_peak_memory,
    print_comparisons,
    print_table,
    run_r_script,
    time_call,
    time_interleaved,
)
from mixed import SLOPE_FORMULA, simulate_trial
from scipy import special

import longcop as lc

FAMILIES = ("gaussian", "t", "clayton", "frank", "gumbel")
SIZES = (1000, 33_000, 1_000_000)
MARGINS = {
    "slope": lambda y: lc.MixedModel(SLOPE_FORMULA.replace("y", y), time="t"),
    "slope, exponential": lambda y: lc.MixedModel(SLOPE_FORMULA.replace("y", y), time="t", serial="exponential"),
    "unstructured": lambda y: lc.MixedModel(f"{y} ~ t + x + arm", subject="id", time="t", serial="unstructured"),
    "by visit": lambda y: lc.VisitModel(f"{y} ~ x + arm", subject="id", time="t"),
}
CASES = [
    ("slope", {}),
    ("slope", {"copula": "gumbel"}),
    ("slope", {"copula": "t"}),
    ("slope", {"scores": "innovation"}),
    ("slope", {"copula": "frank", "dependence": "C(visit)"}),
    ("slope, exponential", {}),
    ("slope, exponential", {"copula": "t", "scores": "innovation"}),
    ("slope, exponential", {"copula": "clayton", "dependence": "bs(t, df=4)"}),
    ("unstructured", {}),
    ("by visit", {"copula": "gumbel", "dependence": "C(visit)"}),
]


def simulate_two_outcomes(row_count, irregular=False):
    """Return a trial with a second outcome z, whose random effects and errors are correlated with those of y."""
    frame = simulate_trial(row_count, irregular=irregular)
    rng = np.random.default_rng(1)
    independent_component = rng.normal(size=frame.id.max() + 1)[frame.id] * (1 + frame.t / 5) + rng.normal(
        size=len(frame)
    )
    return frame.assign(z=0.6 * frame.y + independent_component)


def compare_with_margin_fits(margin_name, options, row_count):
    frame, models = (
        simulate_two_outcomes(row_count, "exponential" in margin_name),
        [MARGINS[margin_name](y) for y in "yz"],
    )
    joint_model = lc.CopulaModel(*models, **options)
    functions = (
        lambda: [model.fit(frame, threads=1).bse for model in models],
        lambda: joint_model.fit(frame, threads=1).bse,
    )
    (margin_seconds, _), (joint_seconds, _) = time_interleaved(functions, 2, 4)
    ratio = joint_seconds / margin_seconds
    return f"{ratio:.2f}" + ("" if ratio <= 3 else ", MISSED")


def compare_full_analysis():
    """Time five families with constant and per-visit dependence. longcop and the peers refit the margins for each."""
    frame, margins, r_arguments = make_growth_case()
    formulas = r_arguments[::3]
    visit_margins = [lc.VisitModel(formula, subject="id", time="month") for formula in formulas]
    models = [
        lc.CopulaModel(*margin_pair, copula=family, df=2 if family == "t" else None, dependence=dependence)
        for margin_pair, dependence in ((margins, "1"), (visit_margins, "C(month)"))
        for family in FAMILIES
    ]
    copula_seconds = 0
    for fit in (model.fit(frame) for model in models) if pv else []:
        points, copula = special.ndtr(fit.scores()), fit.copula
        # The peer cannot fix df, so its faster Gaussian fit is timed instead of the t fit.
        start = (lc.copulas.Gaussian if copula.df else type(copula))(np.ravel(copula.theta)[0])
        for _, group_points in points.groupby(frame.month * (fit.model.dependence != "1")):
            copula_seconds += time_call(partial(fit_peer_copula, start, np.asfortranarray(group_points)), 0.02)[0]
    lm_result = run_r_script("stats", "visit_refits.R", frame, "month", *formulas)
    for method in ("subject", "parametric"):

        def run_bootstraps(method=method):
            return [
                model.fit(frame, threads=1).bootstrap(REPLICATE_COUNT, method, seed=1, threads=1) for model in models
            ]

        longcop_seconds, results = time_call(run_bootstraps, 3)
        nlme_result = pv and run_r_script("nlme", "nlme_refits.R", frame, method, *r_arguments)
        peer_seconds = nlme_result and REPLICATE_COUNT * (
            len(FAMILIES) * (nlme_result["seconds"] + lm_result["seconds"]) + copula_seconds
        )
        failure_text = f"{sum(result.n_failed for result in results)} failed"
        yield Comparison(
            f"The whole analysis, {method}",
            "nlme, lm and pyvinecopulib",
            longcop_seconds,
            peer_seconds,
            200,
            failure_text,
        )


def measure_result_methods(row_count):
    frame, models = simulate_two_outcomes(row_count, True), [MARGINS["slope, exponential"](y) for y in "yz"]
    model = lc.CopulaModel(*models, copula="gumbel")
    seconds, fit = time_call(partial(model.fit, frame, threads=1))
    yield "fit", seconds
    yield (
        "fit, with auto and compare",
        time_call(lambda: lc.compare(lc.CopulaModel(*models, copula="auto").fit(frame, threads=1)))[0],
    )
    yield "gof", time_call(partial(fit.gof, seed=1))[0]
    yield "predict", time_call(partial(fit.predict, frame))[0]
    yield "probability", time_call(partial(fit.probability, frame, below={"y": 0, "z": 0}))[0]
    yield "simulate", time_call(partial(fit.simulate, seed=1))[0]


def measure_memory(row_count):
    setup = (
        f"import joint, longcop as lc; frame = joint.simulate_two_outcomes({row_count}, True)\n"
        "model = lc.CopulaModel(*map(joint.MARGINS['slope, exponential'], 'yz'), copula='gumbel')\n"
        "model.fit(frame[:500]).bse"
    )
    return [f"{row_count:,}", f"{measure_peak_memory(setup, 'model.fit(frame).bse') * 2**20 / row_count:.0f}"]


def main():
    sizes = [f"{row_count:,} rows" for row_count in SIZES]
    print_table(
        ["Margins", "Copula", *sizes],
        (
            [
                margins,
                ", ".join(options.values()) or "gaussian",
                *(compare_with_margin_fits(margins, options, row_count) for row_count in SIZES),
            ]
            for margins, options in CASES
        ),
    )
    print()
    print_comparisons(compare_full_analysis())
    print()
    times = [dict(measure_result_methods(row_count)) for row_count in SIZES]
    print_table(["Call", *sizes], ([call, *(format_time(timings[call]) for timings in times)] for call in times[0]))
    print()
    print_table(["Rows", "Peak bytes a row, with the sandwich"], map(measure_memory, (100_000, 1_000_000, 10_000_000)))
