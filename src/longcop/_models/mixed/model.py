"""The linear mixed model."""

from collections.abc import Mapping
from typing import Any, Literal

from longcop._base.seeds import Seed
from longcop._base.threads import resolve_thread_count
from longcop._data.frame import Frame
from longcop._inference.sampling import open_sampler_options
from longcop._modeling.normal_simulator import NormalSimulator, build_simulation_data
from longcop._modeling.parameters import SpecifiedParameters
from longcop._modeling.residual_simulator import ResidualSimulator
from longcop._models.mixed.data import MixedModelData
from longcop._models.mixed.degeneracy import explain_no_maximum
from longcop._models.mixed.posterior import MixedPosterior, find_conflicting_priors
from longcop._models.mixed.result import MixedResult, fit_mixed_data
from longcop._models.mixed.spec import MixedModelSpec
from longcop.priors import Prior, validate_priors


class MixedModel(MixedModelSpec, name="mixed"):
    """A linear mixed model with random effects and serially correlated errors, for one outcome.

    Parameters
    ----------
    formula : str
        A formula in lme4's notation, such as `"log(y) ~ arm * t + (1 + t | id)"`. `||` makes the random effects
        independent.
    subject : str, optional
        The column of subject ids. The default is the formula's grouping column.
    time : str, optional
        The column of times, which orders a subject's rows and determines their lags. Dates and durations are counted in
        days.
    serial : str or longcop.serial.Structure, optional
        The error structure: an object from `longcop.serial`, or one of `"cs"`, `"ar1"`, `"toeplitz"`, `"exponential"`,
        `"matern32"`, `"unstructured"`, `"brownian"`, `"iou"` and `"convolution"`. By default, the errors are
        independent.
    nugget : bool, optional
        Whether to add independent measurement error to the serial process. By default, only the Matérn, Brownian, IOU
        and convolution processes have it.
    variance_by : str, optional
        A column whose levels have separate error variances.

    Raises
    ------
    ModelError
        If the formula is invalid, there is no subject column, or `serial` requires `time` and it is not given.

    Examples
    --------
    >>> import longcop as lc
    >>> fit = lc.MixedModel("albumin ~ years + (1 + years | id)").fit(lc.datasets.pbcseq())
    >>> fit.params.round(2).to_dict()
    {'Intercept': 3.54, 'years': -0.09}
    """

    _can_sample = True
    _has_robust_inference = True

    def fit(self, data: Any, method: Literal["reml", "ml"] = "reml", *, threads: int | None = None) -> MixedResult:
        """Fit the model by restricted or ordinary maximum likelihood.

        Parameters
        ----------
        data : DataFrame
            A pandas or polars frame with a row per visit, in any order. Rows with a missing value in a column that
            the model uses are dropped and counted.
        method : {"reml", "ml"}, default "reml"
            The likelihood to maximise.
        threads : int, optional
            The maximum number of threads. The default is the number of available CPUs.

        Returns
        -------
        MixedResult
            The estimates, with tests, intervals and predictions.

        Raises
        ------
        DataError
            If the data are invalid for the model.
        NoMaximumError
            If the likelihood is unbounded and has no proper maximum.

        Warns
        -----
        ConvergenceWarning
            If the optimiser does not converge.
        """
        return fit_mixed_data(self._resolve_data(data), method, resolve_thread_count(threads))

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
    ) -> MixedPosterior:
        """Draw from the posterior distribution by Markov chain Monte Carlo.

        Parameters
        ----------
        data : DataFrame
            As for `fit`.
        chains : int, default 4
            The number of chains, from 1 to 64.
        draws : int, optional
            The number of draws per chain, at least 10. By default, sampling continues until every R-hat is below 1.01
            and every effective sample size is above 1,000, up to 128,000 draws in total.
        warmup : int, optional
            The number of warm-up iterations per chain. By default, the sampler chooses it.
        priors : mapping of str to longcop.priors.Prior, optional
            Priors by parameter name, or by `"coefficients"` or `"variances"` for all of that type. The other parameters
            have weakly informative defaults.
        seed : int or numpy.random.Generator, optional
            The source of random numbers. Equal seeds give equal results.
        threads : int, optional
            The maximum number of threads. The default is the number of available CPUs.
        progress : bool, optional
            Whether to show a progress bar. By default, one appears on a terminal or in a notebook.

        Returns
        -------
        MixedPosterior
            The draws, with summaries, diagnostics and predictions.

        Warns
        -----
        ConvergenceWarning
            If the chains do not converge.

        Examples
        --------
        >>> import longcop as lc
        >>> posterior = lc.MixedModel("albumin ~ years + (1 | id)").sample(lc.datasets.pbcseq(), draws=500, seed=1)
        >>> posterior.draws["years"].shape
        (4, 500)
        """
        validated_priors = validate_priors(priors)
        core_priors = {name: prior._to_core() for name, prior in validated_priors.items()}
        data = self._resolve_data(data)
        with open_sampler_options(chains, draws, warmup, seed, threads, progress) as options, explain_no_maximum(data):
            run, names, unidentified_count, beta, se = data.design.sample(core_priors, options)
        conflicting_names = find_conflicting_priors(data.fixed.names, beta, se, validated_priors)
        posterior = MixedPosterior(
            data,
            (*data.fixed.names, *names),
            run,
            validated_priors,
            options.threads,
            unidentified_count,
            conflicting_names,
        )
        posterior._warn_unless_converged()
        return posterior

    def _build_data(self, frame: Frame, has_response: bool = True) -> MixedModelData:
        return MixedModelData.from_frame(self, frame, has_response)

    def _fit_data(self, data: MixedModelData, method: str, threads: int) -> MixedResult:
        return fit_mixed_data(data, method, threads)

    def _make_simulator(self, frame: Frame, parameters: SpecifiedParameters) -> NormalSimulator:
        data = build_simulation_data(MixedModelData, self, frame, [self.variance_by], parameters)
        mean = data.fixed.values @ parameters.get_numbers(data.fixed.names) + data.offset
        return NormalSimulator(mean, ResidualSimulator(data.covariance, parameters))
