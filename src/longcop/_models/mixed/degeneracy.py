"""Finds the rows that make a likelihood unbounded, so that the error can name them."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from longcop._base.exceptions import NoMaximumError
from longcop._base.messages import Private
from longcop._base.summary import format_label
from longcop._models.mixed.data import MixedModelData

MAX_INSPECTED_LEVELS = 100
EXACT_FIT_TOLERANCE = 1e-8


@contextmanager
def explain_no_maximum(data: MixedModelData) -> Iterator[None]:
    """Replace a `NoMaximumError` by one that names the exactly fitted visit or group, if there is one."""
    try:
        yield
    except NoMaximumError as error:
        if (description := _describe_exact_level(data)) is None:
            raise
        explanation = (
            f"The likelihood has no maximum: {data.response} {description}, so its variance there can shrink to 0. "
            "If that is the baseline of a change score or of a baseline covariate, drop those rows."
        )
        raise NoMaximumError(t"{Private(explanation, error.redacted_message)}") from None


def _describe_exact_level(data: MixedModelData) -> str | None:
    """Describe the largest level of `variance_by`, or the visit, at which the fixed effects leave no residual."""
    y, model = data.y - data.offset, data.model
    for name in filter(None, [model.variance_by, model.time]):
        labels = data.panel.columns[name].labels
        order, offsets = labels.group_rows()
        for index in np.argsort(-np.diff(offsets), kind="stable")[:MAX_INSPECTED_LEVELS]:
            rows = order[offsets[index] : offsets[index + 1]]
            location = f"at {name}={format_label(labels.levels[index])}"
            if len(rows) > 1 and np.ptp(data.y[rows]) == 0:
                return f"is {data.y[rows[0]]:g} in all {len(rows):,} rows {location}"
            x = data.fixed.values[rows]
            coefficients, _, rank, _ = np.linalg.lstsq(x, y[rows])
            if rank < len(rows) and np.abs(y[rows] - x @ coefficients).max() <= EXACT_FIT_TOLERANCE * y.std():
                return f"is fitted exactly by its predictors {location}"
    return None
