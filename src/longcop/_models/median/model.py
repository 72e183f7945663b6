"""The median regression model."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from longcop._base.exceptions import AnalysisWarning, ConvergenceWarning, DataError, ModelError
from longcop._base.messages import Option
from longcop._base.seeds import Seed
from longcop._data.frame import Frame, ensure_frame
from longcop._inference.sampling import open_sampler_options
from longcop._modeling.interfaces import Simulator
from longcop._modeling.parameters import SpecifiedParameters
from longcop._models.median.data import MedianModelData
from longcop._models.median.design import MAX_SAMPLED_COLUMNS, resolve_error_process, to_core_priors
from longcop._models.median.error_model import ErrorModel
from longcop._models.median.posterior import MedianPosterior
from longcop._models.median.result import MedianResult, fit_by_bic, fit_median_data
from longcop._models.median.simulation import MedianSimulator
from longcop._models.median.spec import MedianModelSpec
from longcop._models.median.trend import Spline
from longcop.priors import Prior, validate_priors

KNOT_COUNT_EXPONENT = 0.2
"""With `trend="auto"`, the sampler's number of knots is the number of rows to this power."""


class MedianModel(MedianModelSpec, name="median"):
    """A partially linear model for the median of a skewed outcome that is measured repeatedly.

    `fit` computes an M-estimator, which ignores the arguments that describe the errors. `sample` uses all of them.

    Parameters
    ----------
    formula : str
        The response and the linear terms, such as `"bili ~ sex + trt"`, without random effects.
    subject : str
        The column of subject ids.
    time : str
        The column of times.
    trend : Spline, "auto" or None, default "auto"
        The smooth function of time, which absorbs the intercept. `"auto"` is a cubic spline whose number of knots
        depends on the data.
    errors : {"dp", "laplace"}, default "dp"
        The error distribution: a Dirichlet-process mixture, or the skewed Laplace distribution.
    correlation : {"exponential", "cs", "ar1", "independent"} or mapping, default "exponential"
        The correlation structure of a subject's normal scores, or a mapping from each level of `by` to a structure.
    nugget : bool, default True
        Whether an exponential or AR(1) correlation may be below 1 at lag 0. Tied times need a nugget.
    scale : str, default "auto"
        The right-hand side of a formula for the errors' log scale. `"auto"` uses the terms of `formula` and the time,
        and `"1"` gives a constant scale.
    by : str, optional
        A column that divides the subjects into groups, each with a separate skewness, scale and correlation.
    exact : bool, default False
        Whether to use the step density of Tang et al. (2015) instead of a smooth density.
    outliers : bool, optional
        Whether a few subjects may have much larger errors. By default they may if `errors="dp"` and `exact=False`.
    resolution : float or "auto", default "auto"
        The step to which the response's column was rounded, or 0 for none. `"auto"` infers it from the ties.

    Raises
    ------
    ModelError
        If an argument is invalid.

    Examples
    --------
    >>> import longcop as lc
    >>> study = lc.datasets.simulate_skewed(100, seed=1)
    >>> fit = lc.MedianModel("y ~ x + z", subject="id", time="t").fit(study)
    >>> fit.params.round(1).to_dict()
    {'x': 2.9, 'z': -2.0}
    """

    _can_sample = True
    _formula_fields = ("formula", "scale")

    def fit(self, data: Any) -> MedianResult:
        """Compute the M-estimator, which minimises the sum of absolute residuals and assumes no error distribution.

        With `trend="auto"`, the number of knots is selected by BIC.

        Parameters
        ----------
        data : DataFrame
            The data, with one row per visit. Rows with a missing value in a column of the model are dropped.

        Returns
        -------
        MedianResult
            The estimates, with sandwich standard errors.

        Raises
        ------
        DataError
            If the data are invalid.

        Warns
        -----
        ConvergenceWarning
            If the minimisation does not converge.
        """
        data = self._resolve_data(data)
        result = fit_by_bic(data) if self.trend == "auto" else fit_median_data(data.with_trend(self.trend))
        if not result.converged:
            warnings.warn(f"The fit of {data.response} did not converge.", ConvergenceWarning, stacklevel=2)
        return result

    def sample(
        self,
        data: Any,
        chains: int = 4,
        draws: int | None = None,
        warmup: int | None = None,
        priors: Mapping[str, Prior] | None = None,
        *,
        seed: Seed = None,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> MedianPosterior:
        """Draw from the posterior distribution.

        If the coefficient of a group of subjects is far from its M-estimate, a model with the default errors is sampled
        again with those groups as `by`. That posterior is returned if it converges and is closer to the M-estimate.

        Parameters
        ----------
        data : DataFrame
            The data, as for `fit`.
        chains : int, default 4
            The number of chains.
        draws : int, optional
            The number of draws per chain. By default, it depends on the convergence diagnostics.
        warmup : int, optional
            The number of warm-up iterations per chain. By default, the sampler chooses it.
        priors : mapping of str to Prior, optional
            The priors that replace the defaults, keyed by parameter name.
        seed : int or numpy.random.Generator, optional
            The random seed. By default, the result differs between calls.
        threads : int, optional
            The number of threads. By default, all available CPUs are used.
        progress : bool, optional
            Whether to show a progress bar, as for `MixedModel.sample`.

        Returns
        -------
        MedianPosterior
            The draws.

        Raises
        ------
        DataError
            If a group has fewer than 10 rows, or the response has too many ties for a continuous distribution.

        Warns
        -----
        ConvergenceWarning
            If the chains do not converge.
        AnalysisWarning
            If the posterior is far from the M-estimate, or if `by` was chosen automatically.
        """
        specified_priors = validate_priors(priors)
        if not isinstance(data, MedianModelData):
            data = MedianModelData.from_frame(self, ensure_frame(data), max_columns=MAX_SAMPLED_COLUMNS)
        knot_count = round(len(data.y) ** KNOT_COUNT_EXPONENT)
        data = data.with_trend(Spline(3, knot_count) if self.trend == "auto" else self.trend)
        process = resolve_error_process(self.errors, self.exact, specified_priors.get("errors"))
        core_priors = to_core_priors(
            specified_priors, data.coefficient_names, data.names[len(data.coefficient_names) :]
        )

        def sample_posterior(model_data: MedianModelData) -> MedianPosterior:
            error_model = ErrorModel(model_data, process)
            with open_sampler_options(chains, draws, warmup, seed, threads, progress) as options:
                run, names = error_model.design.sample(core_priors, options)
            return MedianPosterior(
                model_data, (*model_data.names, *names), run, specified_priors, options.threads, error_model
            )

        posterior = sample_posterior(data)
        is_default = (self.by, self.scale, self.errors, self.exact) == (None, "auto", "dp", False)
        if (
            is_default
            and (posterior.converged or draws is None)
            and (by := posterior._specification_check.suspect_column)
        ):
            # A group may have too many ties to be sampled, or a prior may name a parameter that `by` removes.
            with suppress(DataError, ModelError):
                grouped_posterior = sample_posterior(replace(data, model=replace(self, by=by)))
                if (
                    grouped_posterior.converged
                    and grouped_posterior._specification_check.z_scores.max()
                    < posterior._specification_check.z_scores.max()
                ):
                    posterior = grouped_posterior
                    message = t"The errors differ by {by!r}, so the posterior is that of {Option('by', by)}."
                    warnings.warn(AnalysisWarning(message), stacklevel=2)
        posterior._warn_unless_converged()
        for note in posterior._specification_check.notes if posterior.converged else []:
            warnings.warn(AnalysisWarning(note), stacklevel=2)
        return posterior

    def _build_data(self, frame: Frame, has_response: bool = True) -> MedianModelData:
        return MedianModelData.from_frame(self, frame, has_response)

    def _make_simulator(self, frame: Frame, parameters: SpecifiedParameters) -> Simulator:
        return MedianSimulator(self, frame, parameters)
