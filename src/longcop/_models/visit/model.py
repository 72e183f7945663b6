"""The regression at each visit."""

from functools import partial
from typing import Any, Literal

import numpy as np

from longcop._base.summary import format_label
from longcop._base.threads import resolve_thread_count
from longcop._data.frame import Frame
from longcop._modeling.covariance import CovarianceData
from longcop._modeling.normal_simulator import NormalSimulator, build_simulation_data
from longcop._modeling.outcome_data import OutcomeData
from longcop._modeling.parameters import SpecifiedParameters
from longcop._modeling.residual_simulator import ResidualSimulator
from longcop._models.mixed.data import MixedModelData
from longcop._models.mixed.result import fit_mixed_data
from longcop._models.visit.data import fit_visits
from longcop._models.visit.result import VisitResult
from longcop._models.visit.spec import VisitModelSpec
from longcop.serial import Independent


class VisitModel(VisitModelSpec, name="visit", command="mixed"):
    """A linear regression with separate coefficients and a separate variance at each distinct time.

    Parameters
    ----------
    formula : str
        A formula without random effects. A column that is constant or aliased at a visit is dropped from that visit's
        regression.
    subject : str
        The column of subject ids.
    time : str
        The column of scheduled visits, with at most 500 distinct values.

    Examples
    --------
    >>> import longcop as lc
    >>> frame = lc.Schedule(3, [0, 1])().assign(y=[1, 4, 2, 6, 3, 8])
    >>> lc.VisitModel("y ~ 1", subject="id", time="t").fit(frame).params.round(2).to_dict()
    {'Intercept [t=0]': 2.0, 'Intercept [t=1]': 6.0}
    """

    def fit(self, data: Any, method: Literal["reml", "ml"] = "reml", *, threads: int | None = None) -> VisitResult:
        """Fit each visit's regression by least squares.

        Parameters
        ----------
        data : DataFrame
            A pandas or polars frame with a row per visit, in any order. Rows with a missing value in a column that
            the model uses are dropped and counted.
        method : {"reml", "ml"}, default "reml"
            Whether a visit's variance is its residual sum of squares divided by its degrees of freedom (REML) or by its
            number of rows (ML).
        threads : int, optional
            The maximum number of threads. The default is the number of available CPUs.

        Returns
        -------
        VisitResult
            The estimates at every visit, with tests and intervals.

        Raises
        ------
        DataError
            If there are more than 500 visits, or a visit has too few rows for its regression.
        """
        return self._fit_data(self._resolve_data(data), method, resolve_thread_count(threads))

    def _build_data(self, frame: Frame, has_response: bool = True) -> MixedModelData:
        return self._pooled_model._build_data(frame, has_response)

    def _fit_data(self, data: MixedModelData, method: str, threads: int) -> VisitResult:
        return VisitResult(
            data, self, fit_visits(self.time, data, partial(fit_mixed_data, method=method, threads=threads))
        )

    def _make_simulator(self, frame: Frame, parameters: SpecifiedParameters) -> NormalSimulator:
        data = build_simulation_data(OutcomeData, self, frame, [], parameters)
        times = data.panel.columns[self.time].labels
        suffixes = [f"[{self.time}={format_label(time)}]" for time in times.levels]
        beta = np.array(
            [parameters.get_numbers([f"{name} {suffix}" for name in data.fixed.names]) for suffix in suffixes]
        )
        variances = parameters.get_numbers([f"sigma2 {suffix}" for suffix in suffixes])
        variances_by_name = {
            f"var(residual)[{time}]": value for time, value in zip(times.levels, variances, strict=True)
        }
        covariance = CovarianceData.from_structure(data.panel, Independent(), variance_by=self.time)
        mean = np.einsum("ij,ij->i", data.fixed.values, beta[times.codes]) + data.offset
        return NormalSimulator(mean, ResidualSimulator(covariance, SpecifiedParameters(variances_by_name)))
