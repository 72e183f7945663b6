"""Checks that the likelihoods of several fits to one outcome are comparable."""

from collections.abc import Sequence

import numpy as np

from longcop._base.exceptions import DataError
from longcop._modeling.margin import Margin
from longcop._modeling.outcome_data import OutcomeData, to_frame_order


def has_same_response(first: OutcomeData, second: OutcomeData) -> bool:
    return np.array_equal(to_frame_order(first, first.y), to_frame_order(second, second.y))


def check_same_responses(datasets: Sequence[OutcomeData]) -> None:
    first = datasets[0]
    for index, data in enumerate(datasets):
        if len(data.y) != len(first.y):
            raise DataError(
                f"Fit 0 used {len(first.y):,} rows and fit {index} used {len(data.y):,}. Likelihoods are "
                "comparable only on the same rows: drop the rows that are incomplete for either model, and refit."
            )
        if data is not first and not has_same_response(first, data):
            raise DataError(
                f"The responses of fits 0 ({first.response}) and {index} ({data.response}) differ, row by row. "
                "Fit the same response to one frame, in one order."
            )


def has_comparable_likelihoods(results: Sequence[Margin]) -> bool:
    """Return whether all `results` were fitted by ML, or all by REML with the same fixed effects."""
    if {result.method for result in results} != {"reml"}:
        return all(result.method == "ml" for result in results)
    first = results[0]
    return all(
        result is first or result._get_fixed_effects_key() == first._get_fixed_effects_key() for result in results
    )
