"""Splits an outcome's rows by visit, and fits each visit's regression."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from longcop._base.aliases import FloatArray, IndexArray
from longcop._base.exceptions import DataError
from longcop._base.summary import format_label
from longcop._data.design_matrix import DesignMatrix, find_independent_columns
from longcop._inference.seemingly_unrelated import Regression
from longcop._modeling.covariance import CovarianceData
from longcop._models.mixed.data import MixedModelData
from longcop._models.mixed.result import MixedResult

MAX_VISITS = 500
ESTIMABILITY_TOLERANCE = 1e-7


@dataclass(frozen=True, eq=False)
class Visit:
    """One visit's rows and fitted regression."""

    name: str
    rows: IndexArray
    """The indices of this visit's rows among the outcome's sorted rows."""
    estimated_columns: list[int]
    """The indices of the design-matrix columns that this visit's regression estimates."""
    r_factor: FloatArray
    """The R factor of the QR decomposition of this visit's design matrix, including the dropped columns."""
    fit: MixedResult

    @property
    def dof(self) -> int:
        return len(self.rows) - len(self.estimated_columns)

    @property
    def bias_correction(self) -> float:
        """The factor that makes the fit's variance unbiased."""
        return len(self.rows) / self.dof if self.fit.method == "ml" else 1

    @property
    def regression(self) -> Regression:
        data, fit, correction = self.fit._data, self.fit._fit, self.bias_correction
        covariance, variance = fit["beta_covariance"] * correction, fit["scale"] * correction
        return Regression(data.panel, data.fixed.values, data.y_minus_offset, fit["beta"], covariance, variance)

    @property
    def alias_matrix(self) -> FloatArray:
        """Each column of the design matrix as a combination of the estimated columns, at this visit's rows."""
        return np.linalg.lstsq(self.r_factor[:, self.estimated_columns], self.r_factor, rcond=None)[0]

    def list_coefficient_names(self, column_names: list[str]) -> list[str]:
        """Name each estimate after the combination of the formula's coefficients that it estimates.

        If the reference level has no rows, another level is dropped and the others are compared with that one. An
        intercept keeps its name if it is the only coefficient to absorb a dropped column, which is then a constant.
        """
        names = [column_names[i] for i in self.estimated_columns]
        if len(names) < len(column_names):
            weights, norms = self.alias_matrix, np.linalg.norm(self.r_factor, axis=0)
            is_absorbed = np.abs(weights) * norms[self.estimated_columns, None] > ESTIMABILITY_TOLERANCE * norms
            is_absorbed[:, self.estimated_columns] = is_absorbed[:, norms == 0] = False
            if any(names[row] != "Intercept" for row in np.nonzero(is_absorbed)[0]):
                for row, column in np.argwhere(is_absorbed):
                    factor = f"{abs(weights[row, column]):.6g} * ".removeprefix("1 * ")
                    names[row] += f" {'+' if weights[row, column] > 0 else '-'} {factor}{column_names[column]}"
        return [f"{name} [{self.name}]" for name in names]

    def find_inestimable_rows(self, x: FloatArray) -> IndexArray:
        """Return the indices of the rows of `x` that violate the linear dependencies among this visit's columns."""
        alias_matrix, estimated_x = self.alias_matrix, x[:, self.estimated_columns]
        tolerance = ESTIMABILITY_TOLERANCE * (
            np.abs(estimated_x) @ np.abs(alias_matrix) + np.abs(self.r_factor).max(axis=0)
        )
        return np.flatnonzero((np.abs(x - estimated_x @ alias_matrix) > tolerance).any(axis=1))


def fit_visits(
    time_name: str, data: MixedModelData, fit_visit: Callable[[MixedModelData], MixedResult]
) -> tuple[Visit, ...]:
    times = data.panel.columns[time_name].labels
    advice = f"Use the scheduled visit as the time in place of {time_name!r}, merge sparse visits, or use a MixedModel."
    if len(times.levels) > MAX_VISITS:
        raise DataError(f"There are {len(times.levels):,} distinct times; the limit is {MAX_VISITS}. {advice}")
    order, offsets = times.group_rows()
    visits = []
    for time, rows in zip(times.levels, np.split(order, offsets[1:-1]), strict=True):
        name, x = f"{time_name}={format_label(time)}", data.fixed.values.T.take(rows, axis=1)
        estimated_columns, r_factor = find_independent_columns(x.T)
        if len(rows) <= len(estimated_columns):
            raise DataError(f"At {name}, {data.response} has {len(rows)} rows, too few for a regression. {advice}")
        fixed = DesignMatrix(x[estimated_columns].T, [data.fixed.names[i] for i in estimated_columns], [])
        panel = data.panel.take(rows)
        visit_data = replace(
            data,
            panel=panel,
            y=data.y[rows],
            offset=data.offset[rows],
            fixed=fixed,
            covariance=CovarianceData.from_structure(panel, data.covariance.serial),
        )
        try:
            visits.append(Visit(name, rows, estimated_columns, r_factor, fit_visit(visit_data)))
        except DataError as error:
            raise error.add_context(f"At {name}") from None
    return tuple(visits)
