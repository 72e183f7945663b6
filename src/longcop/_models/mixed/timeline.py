"""The default rows at which a plot predicts one subject's trajectory."""

import numpy as np
import pandas as pd

from longcop._base.aliases import FloatArray, IndexArray
from longcop._base.exceptions import DataError
from longcop._data.frame import Column
from longcop._data.panel import Panel
from longcop._modeling.canvas import select_evenly
from longcop._models.mixed.data import MixedModelData

GRID_SIZE = 200
HORIZON_DIVISOR = 3
"""The grid extends beyond the last visit by the data's time range divided by this value."""
MIN_ROWS_PER_TIME = 2
MIN_TIMES_PER_WINDOW = 4


def build_default_rows(data: MixedModelData, subject_rows: slice) -> tuple[pd.DataFrame, list[str]]:
    """Return the rows to predict at, and the names of the time-varying predictors fixed at the subject's value."""
    model, panel = data.model, data.panel
    names = dict.fromkeys([*data.formula.predictors, *filter(None, [model.variance_by])])
    is_varying = {name: _varies_within_subjects(panel, panel.columns[name]) for name in names if name != model.time}
    distinct_times, example_rows, time_codes = np.unique(panel.time, return_index=True, return_inverse=True)
    time_determined_names = [
        name
        for name in is_varying
        if is_varying[name] and _is_determined_by_time(panel.columns[name], example_rows, time_codes)
    ]
    is_time_categorical = any(
        factor.categorical is not None and model.time in factor.columns
        for term in data.formula.fixed
        for factor in term
    )
    if time_determined_names or is_time_categorical or model.serial.name == "unstructured":
        time_indices = np.union1d(select_evenly(len(distinct_times), GRID_SIZE), time_codes[subject_rows])
        columns = {
            name: panel.columns[name].values.take(example_rows[time_indices])
            for name in [str(model.time), *time_determined_names]
        }
        row_count = len(time_indices)
    else:
        times = _build_time_grid(data, panel.time[subject_rows], float(np.ptp(distinct_times)))
        columns, row_count = {str(model.time): panel.columns[str(model.time)].from_numbers(times)}, len(times)

    constant_names = [name for name in is_varying if name not in time_determined_names]
    for name in constant_names:
        values = panel.columns[name].values[subject_rows]
        # One row is no evidence that a predictor which changes in other subjects is constant in this one.
        if len(pd.unique(values)) > 1 or (len(values) == 1 and is_varying[name]):
            raise DataError(
                f"{name!r} changes within subjects and does not follow from {model.time!r}, so pass the rows to "
                "predict at as new=."
            )
        columns[name] = values.take(np.zeros(row_count, np.intp))
    return pd.DataFrame(columns), [name for name in constant_names if is_varying[name]]


def _varies_within_subjects(panel: Panel, column: Column) -> bool:
    codes, starts = column.labels.codes, panel.offsets[:-1]
    return bool((np.minimum.reduceat(codes, starts) < np.maximum.reduceat(codes, starts)).any())


def _is_determined_by_time(column: Column, example_rows: IndexArray, time_codes: IndexArray) -> bool:
    """Return whether `column` is a function of time, as a visit label is. `example_rows` has a row for each time."""
    codes = column.labels.codes
    codes_by_time = codes[example_rows]
    if not np.array_equal(codes_by_time[time_codes], codes):
        return False
    if len(example_rows) <= len(codes) / MIN_ROWS_PER_TIME:
        return True
    # Where few times are shared, any column passes the test above. It must then be monotone, or label time windows.
    steps = np.diff(codes_by_time)
    is_windowed = np.count_nonzero(steps) + 1 == len(column.labels.levels) <= len(example_rows) / MIN_TIMES_PER_WINDOW
    return bool(is_windowed or (steps >= 0).all() or (steps <= 0).all())


def _build_time_grid(data: MixedModelData, subject_times: FloatArray, time_span: float) -> FloatArray:
    first_time = subject_times[0]
    times = np.union1d(
        subject_times, np.linspace(first_time, subject_times[-1] + time_span / HORIZON_DIVISOR, GRID_SIZE)
    )
    if data.model.serial.name not in ("ar1", "toeplitz"):
        return times
    step = max(np.gcd.reduce(np.rint(data.panel.compute_time_gaps()).astype(np.int64)), 1)
    return np.asarray(first_time + step * np.unique(np.rint((times - first_time) / step)))
