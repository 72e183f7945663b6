"""A fitted linear mixed model."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal, Self

import pandas as pd

from longcop._base.aliases import FloatArray, FloatSeries
from longcop._base.exceptions import PACKAGE_PREFIXES, ConvergenceWarning, ModelError
from longcop._base.seeds import Seed, draw_core_seed
from longcop._base.summary import Summary
from longcop._base.validation import check_choice, compute_tail_probability
from longcop._data.frame import Frame
from longcop._inference.bootstrap import BootstrapResult
from longcop._inference.estimates import Estimates
from longcop._inference.resampling import BootstrapOptions, BootstrapTarget, run_bootstrap
from longcop._inference.satterthwaite import Satterthwaite
from longcop._modeling.margin import Margin
from longcop._modeling.simulated_frame import build_simulated_frame
from longcop._models.mixed import prediction
from longcop._models.mixed.data import MixedModelData
from longcop._models.mixed.degeneracy import explain_no_maximum
from longcop._models.mixed.fit import MixedFitBase
from longcop._models.mixed.residuals import ResidualKind, compute_fitted_values, compute_residuals
from longcop._models.mixed.robust import RobustResult
from longcop._models.mixed.variance_table import build_variance_table
from longcop._native import core

_IOU_LIMIT_NOTES: dict[float | None, str] = {
    0: "At alpha = 0 the process is a random slope through the origin, whose variance is var(velocity).",
    math.inf: "At infinite alpha the process is Brownian motion, whose variance grows by diffusion per unit of time.",
}


@dataclass(frozen=True, repr=False, eq=False)
class MixedResult(MixedFitBase, Margin, kind="mixed"):
    """A fitted linear mixed model, as `MixedModel.fit` returns it.

    It is immutable, and can be pickled or saved. Tests and intervals use Satterthwaite's degrees of freedom.
    """

    _statistic_names = ("converged", "singular", "nobs", "n_subjects", "n_dropped", "llf", "aic", "bic", "n_params")

    @property
    def method(self) -> str:
        """The estimation method, `"reml"` or `"ml"`."""
        return "reml" if self._fit["reml"] else "ml"

    @property
    def singular(self) -> bool:
        """Whether the maximum lies on a boundary, such as a variance of 0 or a correlation of 1."""
        return self._fit["singular"]

    @property
    def llf(self) -> float:
        """The log-likelihood, restricted under REML, with the constants that nlme and lme4 use."""
        return self._fit["llf"]

    @property
    def n_params(self) -> int:
        """The number of fixed effects, plus the number of covariance parameters that the design identifies."""
        return len(self._fit["beta"]) + self._fit["n_identified"]

    @property
    def variance(self) -> FloatSeries:
        """The covariance parameters, in the data's units. `table()` has their intervals."""
        parameters = self._data.design.report_variances(self._fit)
        return pd.Series({parameter.name: parameter.value for parameter in parameters}, name="estimate")

    @property
    def random_effects(self) -> pd.DataFrame:
        """Each subject's predicted random effects (BLUPs), indexed by subject."""
        return pd.DataFrame(self._effects[0], self._data.panel.subjects, self._data.covariance.random.names, copy=True)

    @property
    def random_effects_se(self) -> pd.DataFrame:
        """The prediction standard errors of `random_effects`, which allow for the estimation of the fixed effects."""
        return pd.DataFrame(self._effects[1], self._data.panel.subjects, self._data.covariance.random.names, copy=True)

    @property
    def fittedvalues(self) -> FloatSeries:
        """The fitted values X beta + Z b, plus any offset, indexed like the rows that were used."""
        return self._data.panel.to_series(self._compute_fitted_values(True), "fitted")

    def residuals(self, kind: ResidualKind = "conditional") -> FloatSeries:
        """Return the residuals.

        Parameters
        ----------
        kind : {"conditional", "marginal", "standardised", "innovation"}, default "conditional"
            `"marginal"` is y - X beta, and `"conditional"` is y - X beta - Z b. `"standardised"` (or `"standardized"`)
            is the conditional residual divided by the error's standard deviation. `"innovation"` is the error in
            predicting y from the subject's earlier visits, divided by its standard deviation. Only innovations are
            independent and standard normal under the model.

        Returns
        -------
        pandas.Series
            The residuals, indexed like the rows that were used.
        """
        return self._panel.to_series(self._compute_residuals(kind), kind)

    def predict(
        self,
        new: Any,
        population: bool = False,
        interval: Literal["confidence", "prediction"] = "confidence",
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Return best linear unbiased predictions, with standard errors and intervals.

        Parameters
        ----------
        new : DataFrame
            The rows to predict at. A subject in the fitted data is predicted from all of that subject's visits, through
            the random effects and the serial process. Any other subject gets the population mean.
        population : bool, default False
            Whether to predict the population mean for every row.
        interval : {"confidence", "prediction"}, default "confidence"
            Whether `se` and the interval are for the underlying value or for a new measurement.
        level : float, default 0.95
            The confidence level, at least 0.5 and below 1.

        Returns
        -------
        pandas.DataFrame
            The columns `mean`, `se`, `lower` and `upper`, on the scale of the formula's left side and indexed like
            `new`.

        Raises
        ------
        DataError
            If `new` has a missing value or a factor level that is not in the fitted data.

        Examples
        --------
        >>> import pandas as pd
        >>> import longcop as lc
        >>> fit = lc.MixedModel("albumin ~ years + (1 + years | id)").fit(lc.datasets.pbcseq())
        >>> fit.predict(pd.DataFrame({"years": [0, 5]}), population=True)["mean"].round(1).tolist()
        [3.5, 3.1]
        """
        if population not in (True, False):
            raise ModelError(f"population must be True or False, not {population!r}. Pass interval= by name.")
        check_choice("interval", interval, ("confidence", "prediction"))
        include_noise, tail_probability = interval == "prediction", compute_tail_probability(level)
        return prediction.build_prediction_table(
            self._data,
            self._satterthwaite.delta_method,
            new,
            population,
            include_noise,
            tail_probability,
            self._threads,
        )

    def robust(self) -> RobustResult:
        """Return the same fixed effects with cluster-robust (CR2) standard errors, tests and intervals.

        Returns
        -------
        RobustResult
            Inference that remains valid if the covariance model is misspecified.

        Raises
        ------
        DataError
            If a coefficient is determined by a single subject.
        """
        return RobustResult(self._data, self._fit, self._threads)

    def subject_covariance(self, subject: object) -> FloatArray:
        """Return the fitted marginal covariance matrix of one subject's responses.

        Parameters
        ----------
        subject : object
            The id of a subject in the fitted data.

        Returns
        -------
        numpy.ndarray
            A square matrix with a row per visit, in time order.
        """
        return self._data.design.assemble_covariance(self._fit, self._data.panel.find_subject_index(subject))

    def simulate(self, seed: Seed = None) -> pd.DataFrame:
        """Draw a new response, with new random effects, from the fitted model.

        Parameters
        ----------
        seed : int or numpy.random.Generator, optional
            The source of random numbers. Equal seeds give equal results.

        Returns
        -------
        pandas.DataFrame
            The rows and columns that were used, to which the same model can be fitted. A logarithm or a change of units
            in the response is inverted. Any other transformed response is a column named by its expression.
        """
        y = self._data.design.simulate(self._fit, draw_core_seed(seed))
        return build_simulated_frame([self._data], [y])

    def bootstrap(
        self,
        n: int = 1000,
        method: Literal["subject", "parametric"] = "subject",
        *,
        variance: bool = False,
        seed: Seed = None,
        threads: int | None = None,
        progress: bool | None = None,
        executor: Any = None,
    ) -> BootstrapResult:
        """Refit the model to resampled subjects or to simulated responses.

        Parameters
        ----------
        n : int, default 1000
            The number of replicates, at least 2.
        method : {"subject", "parametric"}, default "subject"
            Whether to resample subjects with replacement, or to simulate responses from the fitted model.
        variance : bool, default False
            Whether the replicates include the covariance parameters, after the fixed effects.
        seed : int or numpy.random.Generator, optional
            The source of random numbers. Equal seeds give equal results.
        threads : int, optional
            The maximum number of threads. The default is the number of available CPUs.
        progress : bool, optional
            Whether to show a progress bar. By default, one appears on a terminal or in a notebook.
        executor : concurrent.futures.Executor, optional
            Runs the same replicates in other processes or on other machines, as for `study`.

        Returns
        -------
        BootstrapResult
            The replicates, with standard errors and intervals.

        Raises
        ------
        ModelError
            If `variance` is true and the covariance parameters are not all identified.
        DataError
            If fewer than two replicates can be fitted.

        Examples
        --------
        >>> import longcop as lc
        >>> fit = lc.MixedModel("albumin ~ years + (1 | id)").fit(lc.datasets.pbcseq())
        >>> fit.bootstrap(100, seed=1).replicates.shape
        (100, 2)
        """
        if variance and self._fit["confounded_names"]:
            raise ModelError(
                "The covariance parameters are not all identified. Drop those that the summary lists as fixed at 0."
            )
        run = partial(self._run_replicates, bool(variance))
        estimates = pd.concat([self.params, self.variance]) if variance else self.params
        column_count = self._data.count_subject_level_columns()
        target = BootstrapTarget(run, estimates, self._data.fixed.names, self._sample_sizes, column_count)
        return run_bootstrap(target, n, method, seed, threads, progress, executor)

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """Return the fixed effects and then the covariance parameters, with standard errors and intervals.

        The covariance parameters have profile-likelihood or Wald intervals, and `summary` reports which.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level, at least 0.5 and below 1.

        Returns
        -------
        pandas.DataFrame
            A row per parameter, with the columns `estimate`, `se`, `dof`, `t`, `p`, `lower` and `upper`. `dof`, `t` and
            `p` are NaN for the covariance parameters.
        """
        return pd.concat([self._build_coefficient_table(level), self._build_variance_table(level)[0]])

    def summary(self, level: float = 0.95) -> Summary:
        """Return a report of the model and its estimates, with notes on convergence and identification.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level, at least 0.5 and below 1.

        Returns
        -------
        Summary
            A report that prints as text and displays as HTML in a notebook.
        """
        variances, method = self._build_variance_table(level)
        return Summary(
            f"Linear mixed model for {self._data.response}, by {self.method.upper()}",
            {
                **self._data.summary_fields,
                "Fit": f"log-likelihood {self.llf:.2f}, AIC {self.aic:.2f}, BIC {self.bic:.2f}",
                "Parameters": str(self.n_params),
            },
            {
                f"Fixed effects, with {100 * level:g}% intervals": self._build_coefficient_table(level),
                f"Covariance, with {100 * level:g}% {method} intervals": variances,
            },
            self._list_notes(),
        )

    def _list_notes(self) -> list[str]:
        fit, notes = self._fit, []
        if not self.converged:
            notes.append("The fit did NOT converge. Do not rely on these numbers.")
        if self.singular:
            boundary_names = ", ".join(fit["boundary_names"])
            notes.append(
                f"The maximum lies on a boundary, in {boundary_names}. The fit is valid; a simpler model may suffice."
            )
        if "sigma2" not in fit["boundary_names"] and (limit_note := _IOU_LIMIT_NOTES.get(self.variance.get("alpha"))):
            notes.append(limit_note)
        if fit["n_identified"] < fit["n_specified"]:
            note = (
                f"The design identifies only {fit['n_identified']} of the {fit['n_specified']} covariance parameters."
            )
            if fit["fixed_names"]:
                note += f" Fixed at 0: {', '.join(fit['fixed_names'])}."
                note += " The others are identified totals, which the BLUPs follow."
            if len(fit["fixed_names"]) < fit["n_specified"] - fit["n_identified"]:
                note += " Other values of the parameters fit equally well."
            notes.append(note + " The fixed effects, the likelihood and each subject's covariance are unaffected.")
        return notes

    def _build_variance_table(self, confidence_level: float) -> tuple[pd.DataFrame, str]:
        tail_probability = compute_tail_probability(confidence_level)
        if tail_probability not in self._variance_tables:
            self._variance_tables[tail_probability] = build_variance_table(
                self._data, self._fit, self._satterthwaite.delta_method, tail_probability, self._threads
            )
        table, method = self._variance_tables[tail_probability]
        return table.copy(), method

    @cached_property
    def _satterthwaite(self) -> Satterthwaite:
        return Satterthwaite(self._data, self._fit, self._threads)

    @cached_property
    def _estimates(self) -> Estimates:
        return Estimates(self._data.fixed.names, self._fit["beta"], self._satterthwaite)

    def _compute_fitted_values(self, has_effects: bool) -> FloatArray:
        return compute_fitted_values(self._data, self._fit, self._effects[0] if has_effects else None)

    def _compute_residuals(self, kind: str) -> FloatArray:
        return compute_residuals(self._data, self._fit, kind, lambda: self._effects[0], self._threads)

    def _tabulate(self, names: Sequence[str], confidence_level: float) -> pd.DataFrame:
        """Omit the covariance parameters unless `names` includes one, because their intervals can take many refits."""
        if self.variance.index.isin(names).any():
            return self.table(confidence_level)
        return self._build_coefficient_table(confidence_level)

    def _to_core_margin(self, is_innovation: bool, threads: int) -> core.Margin:
        return core.Margin.from_mixed_fit(self._data.design, self._fit, is_innovation, threads)

    def _has_independent_scores(self, is_innovation: bool) -> bool:
        """Return True only for innovations without tied times, because innovations at the same time are dependent."""
        return is_innovation and bool(self._panel.compute_time_gaps().all())

    def _run_replicates(self, include_variances: bool, options: BootstrapOptions) -> tuple[FloatArray, int]:
        return self._data.design.bootstrap(self._fit, include_variances, options)

    def _refit(self, method: str) -> Self:
        return replace(self, _fit=fit_mixed_data(self._data, method, self._threads)._fit)

    def _predict_moments(self, frame: Frame, use_history: bool) -> tuple[FloatArray, FloatArray]:
        return prediction.compute_plug_in_moments(self._data, self._fit, frame, use_history, self._threads)

    @cached_property
    def _variance_tables(self) -> dict[float, tuple[pd.DataFrame, str]]:
        """The cache of `_build_variance_table`, by tail probability."""
        return {}

    @cached_property
    def _effects(self) -> tuple[FloatArray, FloatArray]:
        """The predicted random effects and their standard errors."""
        return prediction.predict_random_effects(self._data, self._fit, self._threads)

    def __repr__(self) -> str:
        return f"<MixedResult: {self.model.formula}, {self.nobs:,} rows, llf {self.llf:.2f}>"


def fit_mixed_data(data: MixedModelData, method: str, threads: int) -> MixedResult:
    check_choice("method", method, ("reml", "ml"))
    with explain_no_maximum(data):
        estimates = data.design.fit(method == "reml", threads, method in data.identified_methods)
    result = MixedResult(data, estimates, threads)
    if result._fit["n_identified"] == result._fit["n_specified"]:
        data.identified_methods.add(method)
    if not result.converged:
        message = f"The fit of {data.response} did not converge. Try a simpler covariance model."
        warnings.warn(message, ConvergenceWarning, skip_file_prefixes=PACKAGE_PREFIXES)
    return result
