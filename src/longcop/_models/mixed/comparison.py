"""Likelihood-ratio tests between nested mixed models of one response."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from scipy import special

from longcop._base.result import Result
from longcop._modeling.comparability import check_same_responses, has_comparable_likelihoods
from longcop._models.mixed.result import MixedResult, fit_mixed_data
from longcop._models.mixed.submodel import is_nested, needs_boundary_mixture

ZERO_STATISTIC_TOLERANCE = 1e-6


def can_compare(results: Sequence[Result]) -> bool:
    return len(results) > 1 and all(isinstance(result, MixedResult) for result in results)


def build_comparison_table(results: list[MixedResult], threads: int) -> pd.DataFrame:
    check_same_responses([result._data for result in results])
    if not has_comparable_likelihoods(results):
        results = [fit if fit.method == "ml" else fit_mixed_data(fit._data, "ml", threads) for fit in results]
    rows = [_describe_fit(fit) | _run_likelihood_ratio_test(fit, results) for fit in results]
    return pd.DataFrame(rows).astype({"versus": "Int64", "df": "Int64", "statistic": float, "p": float})


def _describe_fit(fit: MixedResult) -> dict[str, Any]:
    measures = {name: getattr(fit, name) for name in ("method", "n_params", "llf", "aic", "bic")}
    return {"formula": fit.model.formula, "errors": fit._data.covariance.description, **measures}


def _run_likelihood_ratio_test(fit: MixedResult, fits: list[MixedResult]) -> dict[str, Any]:
    """Test `fit` against the largest of `fits` that is nested in it. Every value is NaN if none is."""
    for index, null_fit in sorted(enumerate(fits), key=lambda entry: (-entry[1].n_params, -entry[1].llf)):
        df = fit.n_params - null_fit.n_params
        if df <= 0 or not is_nested(null_fit._data, fit._data):
            continue
        statistic = max(2 * (fit.llf - null_fit.llf), 0)
        p_value, reference = special.chdtrc(df, statistic), f"chi2({df})"
        if needs_boundary_mixture(null_fit._data, fit._data, df):
            lower_df_p_value = (
                special.chdtrc(df - 1, statistic) if df > 1 else float(statistic < ZERO_STATISTIC_TOLERANCE)
            )
            p_value, reference = (p_value + lower_df_p_value) / 2, f"chi2({df - 1}, {df})"
        return {"versus": index, "statistic": statistic, "df": df, "p": p_value, "reference": reference}
    return dict.fromkeys(["versus", "statistic", "df", "p", "reference"], float("nan"))
