"""Joint-model bootstraps compared with nlme, which refits the two margins but no copula."""

from functools import partial

from harness import (
    Comparison,
    measure_peak_memory,
    print_comparisons,
    print_table,
    run_r_script,
    time_call,
    time_interleaved,
)

import longcop as lc

REPLICATE_COUNT = 1000


def make_growth_case(n_children=150):
    terms = "female + breastfeeding + month + haemoglobin"
    margins = [
        lc.MixedModel(f"height ~ {terms} + (1 | id)", time="month", serial="ar1"),
        lc.MixedModel(f"weight ~ {terms} + (1 + month || id)", time="month", serial="cs"),
    ]
    r_arguments = [f"height ~ {terms}", "pdSymm(~1)", "corAR1(form = ~month | id)"]
    r_arguments += [f"weight ~ {terms}", "pdDiag(~month)", "corCompSymm(form = ~1 | id)"]
    return lc.datasets.simulate_child_growth(n_children, seed=1), margins, r_arguments


def make_liver_case():
    """Return a case with irregular times, so that no two subjects share a covariance matrix."""
    frame = lc.datasets.pbcseq().query("id <= 105")
    fixed = [f"{outcome} ~ years + age + sex" for outcome in ("log_bili", "log_ast")]
    margins = [lc.MixedModel(f"{text} + (1 + years | id)", time="years", serial="exponential") for text in fixed]
    return (
        frame,
        margins,
        [part for text in fixed for part in (text, "pdSymm(~years)", "corExp(1, form = ~years | id)")],
    )


def compare_with_nlme():
    for name, (frame, margins, r_arguments) in {"growth": make_growth_case(), "liver": make_liver_case()}.items():
        for method in ("subject", "parametric"):
            peer_result = run_r_script("nlme", "nlme_refits.R", frame, method, *r_arguments)
            for family, df in (("gaussian", None), ("gumbel", None), ("t", 4), ("t", None)):
                fit = lc.CopulaModel(*margins, copula=family, df=df).fit(frame)
                run_bootstrap = partial(fit.bootstrap, REPLICATE_COUNT, method, seed=1, progress=False)
                longcop_seconds, result = time_call(partial(run_bootstrap, threads=1), 1.5)
                copula = {"t": f"t, df {df or 'estimated'}"}.get(family, family)
                label = f"{method}, {name} ({fit.nobs} rows), {copula}"
                llf_difference = sum(margin.llf for margin in fit.margins) - peer_result["llf"] if peer_result else 0
                agreement = f"llf {llf_difference:+.0e}, {result.n_failed} failed"
                yield Comparison(
                    label,
                    "nlme",
                    longcop_seconds,
                    peer_result and peer_result["seconds"] * REPLICATE_COUNT,
                    200,
                    agreement,
                )
                if family == "gumbel":
                    (one_thread_seconds, _), (two_thread_seconds, threaded_result) = time_interleaved(
                        [partial(run_bootstrap, threads=n) for n in (1, 2)], 4, 5
                    )
                    agreement = "identical" if threaded_result.replicates.equals(result.replicates) else "DIFFERENT"
                    yield Comparison(
                        f"{label}, two threads", "one thread", two_thread_seconds, one_thread_seconds, 1.8, agreement
                    )


def measure_scaling():
    for n_children, replicate_count in ((150, 1000), (150, 30_000), (1500, 1000), (15_000, 1000)):
        setup = (
            f"import bootstrap, longcop; frame, margins, _ = bootstrap.make_growth_case({n_children})\n"
            "fit = longcop.CopulaModel(*margins).fit(frame); fit.bootstrap(2)"
        )
        peak_mb = measure_peak_memory(setup, f"fit.bootstrap({replicate_count}, seed=1, progress=False)")
        frame, margins, _ = make_growth_case(n_children)
        seconds, result = time_call(
            partial(lc.CopulaModel(*margins).fit(frame).bootstrap, 100, seed=1, threads=1, progress=False)
        )
        estimates_mb = replicate_count * result.replicates.shape[1] * 8 / 2**20
        yield [
            f"{len(frame):,}",
            f"{replicate_count:,}",
            f"{seconds / 100 / len(frame) * 1e9:.0f}",
            f"{peak_mb:.1f}",
            f"{estimates_mb:.1f}",
        ]


def main():
    print_comparisons(compare_with_nlme())
    print()
    print_table(
        ["Rows", "Replicates", "ns per row and replicate", "Peak MB added", "MB of estimates"],
        measure_scaling(),
    )
