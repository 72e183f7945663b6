"""An example analysis of two outcomes in the pbcseq data set."""

import time
from dataclasses import replace

import pandas as pd

from longcop._base.summary import Summary
from longcop._models.joint.model import CopulaModel
from longcop._models.mixed.model import MixedModel
from longcop.copulas import FAMILIES
from longcop.datasets import pbcseq

T_COPULA_DF = 4


def run_demo(replicate_count: int, seed: int, threads: int | None) -> str:
    """Fit and bootstrap five copulas, and return a report of the margins, the comparison and the best copula."""
    pbc = pbcseq()
    margins = [
        MixedModel(f"log({outcome}) ~ years + age + sex + (1 + years | id)", time="years", serial="exponential")
        for outcome in ("bili", "ast")
    ]
    start_time = time.perf_counter()
    fits = [
        CopulaModel(*margins, copula=family, df=T_COPULA_DF if family == "t" else None).fit(pbc, threads=threads)
        for family, family_class in FAMILIES.items()
        if family_class.is_candidate
    ]
    fits.sort(key=lambda fit: -fit.copula_llf)
    bootstraps = [fit.bootstrap(replicate_count, seed=seed, threads=threads) for fit in fits]
    elapsed_seconds = time.perf_counter() - start_time

    rows = {}
    for fit, bootstrap in zip(fits, bootstraps, strict=True):
        theta = bootstrap.table().loc["theta"].rename({"estimate": "theta"})
        measures = fit.dependence().loc[:, "tau":"tail_upper"].iloc[0]
        rows[fit.copula.name] = pd.concat([pd.Series({"llf": fit.copula_llf}), theta, measures]).round(3)
    best_fit = fits[0]
    facts = {
        "Data": f"{best_fit.nobs:,} visits by {best_fit.n_subjects} patients with primary biliary cirrhosis",
        "Source": "Mayo Clinic; Murtaugh et al. (1994), Therneau and Grambsch (2000)",
        "Question": "how do two markers of liver damage, bilirubin and AST, covary at a visit?",
    }
    comparison = Summary(
        "The five copulas, best first",
        tables={f"theta has a 95% interval from {replicate_count:,} resamples of the patients": pd.DataFrame(rows).T},
        notes=[
            f"llf is the copula's contribution to the log-likelihood. With the t copula's df fixed at {T_COPULA_DF}, "
            "each copula has one parameter."
        ],
    )
    intervals = replace(bootstraps[0].summary(), title=f"The {best_fit.copula.name} copula, with its margins")
    summary = Summary(
        "longcop demo", facts, parts=[*(margin.summary() for margin in best_fit.margins), comparison, intervals]
    )
    fit_count = len(fits) * (replicate_count + 1)
    return f"{summary}\n\n{fit_count:,} fits of both margins and a copula took {elapsed_seconds:.1f} s."
