"""Two outcomes joined by a copula."""

import warnings
from typing import Any, Literal

from longcop._base.exceptions import ConvergenceWarning
from longcop._base.threads import resolve_thread_count
from longcop._data.frame import Frame
from longcop._modeling.interfaces import Simulator
from longcop._modeling.parameters import SpecifiedParameters
from longcop._models.joint.copula_fit import CopulaFit, select_by_aic
from longcop._models.joint.data import JointModelData
from longcop._models.joint.first_stage import FirstStage
from longcop._models.joint.result import CopulaResult
from longcop._models.joint.spec import CopulaModelSpec
lazy from longcop._models.joint.simulation import JointSimulator


class CopulaModel(CopulaModelSpec, name="joint"):
    """A joint model for two longitudinal outcomes, whose values at one visit are joined by a copula.

    Parameters
    ----------
    first, second : MixedModel or VisitModel
        The margins, which must have the same subject and time columns. Neither outcome may be a predictor of the
        other or of the dependence.
    copula : {"gaussian", "t", "clayton", "frank", "gumbel", "joe", "auto"}, default "gaussian"
        The family. `"auto"` fits the first five at every rotation, and selects the fit with the lowest AIC.
    df : float, optional
        The t copula's degrees of freedom. By default, they are estimated.
    rotation : {0, 90, 180, 270}, default 0
        The rotation of a Clayton, Gumbel or Joe copula, in degrees. 90 and 270 give negative dependence.
    dependence : str, default "1"
        The right-hand side of a formula for the link of theta, such as `"C(visit)"`, `"bs(age, df=4)"` or `"sex"`.
    scores : {"marginal", "innovation"}, default "marginal"
        The normal scores that the copula joins. Marginal scores are standardised marginal residuals. Innovation
        scores are standardised one-step prediction errors, which still contain part of the subject's random effects.

    Raises
    ------
    ModelError
        If an argument is invalid, or if the margins are incompatible.

    Examples
    --------
    >>> import longcop as lc
    >>> children = lc.datasets.simulate_child_growth(seed=1)
    >>> height = lc.MixedModel("height ~ month + (1 | id)", time="month")
    >>> weight = lc.MixedModel("weight ~ month + (1 | id)", time="month")
    >>> fit = lc.CopulaModel(height, weight, copula="gumbel").fit(children)
    >>> print(f"{fit.copula.tau:.2f}")
    0.51
    """

    _formula_fields = ("dependence",)

    def fit(self, data: Any, method: Literal["reml", "ml"] = "reml", *, threads: int | None = None) -> CopulaResult:
        """Fit each margin to all of its complete rows, and then the copula to the rows that have both outcomes.

        Parameters
        ----------
        data : DataFrame
            The data, with one row per visit and a column for each outcome.
        method : {"reml", "ml"}, default "reml"
            Whether to maximise the restricted or the full likelihood of each margin.
        threads : int, optional
            The number of threads. By default, all available CPUs are used.

        Returns
        -------
        CopulaResult
            The fitted model.

        Raises
        ------
        DataError
            If the data are invalid, or if too few rows or subjects have both outcomes.

        Warns
        -----
        ConvergenceWarning
            If a margin or the dependence does not converge.
        """
        data, threads = self._resolve_data(data), resolve_thread_count(threads)
        first = self.first._fit_data(data.margin_data[0], method, threads)
        second = self.second._fit_data(data.margin_data[1], method, threads)
        stage = FirstStage((first, second), data, self.scores == "innovation", threads)
        fits = [CopulaFit.from_stage(stage, copula_spec) for copula_spec in self._copula_specs]
        best_fit = select_by_aic(fits)
        if not best_fit.estimate["converged"]:
            warnings.warn("The dependence did not converge. Try fewer terms.", ConvergenceWarning, stacklevel=2)
        return CopulaResult(best_fit, self, tuple(fits))

    def _build_data(self, frame: Frame, has_response: bool = True) -> JointModelData:
        first, second = (margin._build_data(frame, has_response) for margin in self._margins)
        return JointModelData.from_margins((first, second), self.dependence, frame)

    def _make_simulator(self, frame: Frame, parameters: SpecifiedParameters) -> Simulator:
        return JointSimulator(self, frame, parameters)
