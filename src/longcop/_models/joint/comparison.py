"""The comparison table of joint fits, which includes the independence model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from longcop._base.aliases import IndexArray
from longcop._base.exceptions import ModelError
from longcop._base.result import Result
from longcop._inference.criteria import compute_criteria
from longcop._modeling.comparability import check_same_responses, has_comparable_likelihoods, has_same_response
from longcop._modeling.margin import Margin
from longcop._models.joint import measures
from longcop._models.joint.copula_fit import CopulaFit, select_by_aic
from longcop._models.joint.first_stage import FirstStage
from longcop._models.joint.result import CopulaResult

COLUMNS = ["fit", "dependence", "scores", "method", "n_params", "llf", "aic", "bic"]
MEASURE_COLUMNS = ["theta", "se", "lower", "upper", *measures.MEASURES[1:], "df"]
CONFIDENCE_LEVEL = 0.95
LLF_TOLERANCE = 1e-4
"""Margins with equal parameter counts are considered equal if their log-likelihoods differ by at most this."""


def can_compare(results: Sequence[Result]) -> bool:
    """Return whether all `results` are joint fits."""
    return all(isinstance(result, CopulaResult) for result in results)


def build_comparison_table(results: Sequence[CopulaResult], threads: int) -> pd.DataFrame:
    """Return a row for each candidate copula in `results`, and an independence row for each distinct set of margins."""
    rows, labels, fits = [], [], _make_comparable(results)
    for fit_index, result in enumerate(fits):
        for candidate in result.candidates:
            # An unselected rotation of the wrong sign would duplicate the independence row.
            if not candidate._fit.is_independent or candidate._fit is result._fit:
                rows.append({"fit": fit_index, "dependence": candidate.model.dependence, **_build_fit_row(candidate)})
                labels.append(str(candidate._fit.copula_spec))
        if not any(_has_same_margins(result, earlier_fit) for earlier_fit in fits[:fit_index]):
            rows.append({"fit": fit_index, **_build_independence_row(result)})
            labels.append("independence")
    return pd.DataFrame(rows, pd.Index(labels, name="copula"), [*COLUMNS, *MEASURE_COLUMNS])


def _make_comparable(results: Sequence[CopulaResult]) -> Sequence[CopulaResult]:
    """Return `results`, refitted by ML if necessary, or raise an error if their likelihoods are not comparable."""
    stages = [result._fit.stage for result in results]
    margins = list(zip(*(_align_margins(stage, stages[0]) for stage in stages), strict=True))
    for outcome_margins in margins:
        check_same_responses([margin._data for margin in outcome_margins])
    if any(not np.array_equal(_compute_pair_indices(stage), _compute_pair_indices(stages[0])) for stage in stages[1:]):
        raise ModelError("The fits have different pairs, as a predictor of the dependence is missing. Drop those rows.")
    results = results if all(map(has_comparable_likelihoods, margins)) else [_refit_by_ml(result) for result in results]
    for fit_index, stage in enumerate([] if all(stage.has_true_likelihood for stage in stages) else stages):
        if stage.is_innovation != stages[0].is_innovation:
            raise ModelError(
                f"Fits 0 and {fit_index} have different kinds of score. Marginal scores give a composite likelihood, "
                "which cannot be ranked against a true one. Choose the kind by what theta should mean."
            )
        if not _has_same_margins(results[fit_index], results[0]):
            raise ModelError(
                f"Fits 0 and {fit_index} have different margins, and marginal scores or tied times give only a "
                "composite likelihood. Compare the margins by themselves, or use innovation scores at distinct times."
            )
    return results


def _has_same_margins(first: CopulaResult, second: CopulaResult) -> bool:
    """Return whether the fitted margins are equivalent, regardless of their order and parameterisation."""
    first_statistics, second_statistics = (
        sorted((margin.llf, margin.n_params) for margin in result.margins) for result in (first, second)
    )
    return np.allclose(first_statistics, second_statistics, rtol=0, atol=LLF_TOLERANCE)


def _compute_pair_indices(stage: FirstStage) -> IndexArray:
    """Return the indices of the pairs among the rows that either margin used."""
    first_rows, second_rows = (data.panel.rows for data in stage.data.margin_data)
    return np.searchsorted(np.union1d(first_rows, second_rows), np.sort(first_rows[stage.data.paired_rows[0]]))


def _align_margins(stage: FirstStage, reference: FirstStage) -> tuple[Margin, Margin]:
    """Return the margins of `stage` in the order of the outcomes of `reference`."""
    is_swapped = stage is not reference and has_same_response(stage.data.margin_data[1], reference.data.margin_data[0])
    return (stage.margins[1], stage.margins[0]) if is_swapped else stage.margins


def _refit_by_ml(result: CopulaResult) -> CopulaResult:
    if result.method == "ml":
        return result
    first, second = (margin._refit("ml") for margin in result.margins)
    stage = replace(result._fit.stage, margins=(first, second))
    fits = [CopulaFit.from_stage(stage, fit.copula_spec) for fit in result._candidates]
    return CopulaResult(select_by_aic(fits), result.model, tuple(fits))


def _build_fit_row(result: CopulaResult) -> dict[str, Any]:
    row: dict[Any, Any] = {"scores": result.model.scores, **{name: getattr(result, name) for name in COLUMNS[3:]}}
    if result._fit.design.is_constant:
        table = measures.build_table(result._fit, CONFIDENCE_LEVEL)
        row |= table["estimate"].to_dict() | table.loc["theta", ["se", "lower", "upper"]].to_dict()
    return row | {"df": result._fit.estimate["df"] or np.nan}


def _build_independence_row(result: CopulaResult) -> dict[str, Any]:
    parameter_count, llf = (
        sum(margin.n_params for margin in result.margins),
        sum(margin.llf for margin in result.margins),
    )
    row = {"dependence": "", "scores": "", "method": result.method, "n_params": parameter_count, "llf": llf}
    return row | compute_criteria(llf, parameter_count, result.nobs) | dict.fromkeys(measures.MEASURES[1:], 0.0)
