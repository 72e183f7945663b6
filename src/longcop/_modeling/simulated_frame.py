"""The frame that a fit's `simulate` returns."""

from collections.abc import Mapping, Sequence

import pandas as pd

from longcop._base.aliases import FloatArray
from longcop._data.frame import Column
from longcop._data.response import invert_response
from longcop._modeling.outcome_data import OutcomeData


def build_simulated_frame(
    datasets: Sequence[OutcomeData], responses: Sequence[FloatArray], extra_columns: Mapping[str, Column] = frozendict()
) -> pd.DataFrame:
    """Return the frame rows that any of `datasets` used, with `responses` as their outcomes.

    An outcome is missing in the rows that it did not use. `responses` exclude the offset. `extra_columns` are
    full-length columns of the same frame, which are included too.
    """
    covariates, outcomes = [], {}
    for data, y in zip(datasets, responses, strict=True):
        model, panel = data.model, data.panel
        covariate_names = model._covariates
        covariates.append(
            panel.to_frame({name: column.values for name, column in panel.columns.items() if name in covariate_names})
        )
        name, values = invert_response(data.formula.response, y + data.offset)
        outcomes[name] = pd.Series(values, panel.rows)
    rows = covariates[0]
    for outcome_rows in covariates[1:]:
        rows = pd.concat([rows, outcome_rows[~outcome_rows.index.isin(rows.index)]]).sort_index()
        for name in outcome_rows.columns.difference(covariates[0].columns, sort=False):
            rows[name] = outcome_rows[name]
    for name, column in extra_columns.items():
        rows[name] = column.take(rows.index.to_numpy()).values
    for name, series in outcomes.items():
        rows[name] = series
    return datasets[0].panel.restore_index(rows)
