"""Ranks fits, through the `comparison` module of their model's package."""

import pandas as pd

from longcop._base.exceptions import ModelError
from longcop._base.result import Result
from longcop._base.threads import resolve_thread_count


def compare(*results: Result, threads: int | None = None) -> pd.DataFrame:
    """Rank fits by AIC, and test nested mixed models against each other.

    Restricted likelihoods are not comparable between different fixed effects, so such fits are first refitted by ML, as
    the column `method` shows.

    Parameters
    ----------
    *results : MixedResult or CopulaResult
        Two or more mixed-model fits, or one or more joint fits, of the same responses and rows. A fit with
        `copula="auto"` contributes all of its candidates.
    threads : int, optional
        The maximum number of threads. The default is the number of available CPUs.

    Returns
    -------
    pandas.DataFrame
        A row per fit, in ascending order of `aic`, with `delta_aic` as the difference from the lowest. Mixed-model fits
        are indexed by their position in `results`. Each has a likelihood-ratio test against the largest fit that is
        nested in it, whose position is in `versus`. Joint fits have their measures of dependence, and an additional row
        for independence.

    Raises
    ------
    ModelError
        If the results are of types that cannot be compared, or a fit did not converge.
    DataError
        If the fits differ in their rows or responses.

    Examples
    --------
    >>> import longcop as lc
    >>> pbc = lc.datasets.pbcseq()
    >>> intercepts = lc.MixedModel("albumin ~ years + (1 | id)").fit(pbc)
    >>> slopes = lc.MixedModel("albumin ~ years + (1 + years | id)").fit(pbc)
    >>> lc.compare(intercepts, slopes)["delta_aic"].round(1).to_dict()
    {1: 0.0, 0: 106.9}
    """
    comparison = results[0]._find_module("comparison") if results and isinstance(results[0], Result) else None
    if comparison is None or not comparison.can_compare(results):
        raise ModelError(
            "compare takes two or more results of one likelihood model's fit, or any of a joint fit, as separate "
            "arguments."
        )
    for index, result in enumerate(results):
        if not result.converged:
            raise ModelError(f"Fit {index} did not converge, so its likelihood cannot be compared.")
    table: pd.DataFrame = comparison.build_comparison_table(list(results), resolve_thread_count(threads))
    table.insert(list(table).index("aic") + 1, "delta_aic", table["aic"] - table["aic"].min())
    return table.sort_values("aic", kind="stable")
