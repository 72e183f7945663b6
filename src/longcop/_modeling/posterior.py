"""The base class of the Bayesian results, with posterior summaries and convergence diagnostics."""

import warnings
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
lazy import arviz
lazy import xarray

from longcop._base.aliases import AnyIndex, FloatArray, FloatSeries
from longcop._base.core_types import CoreRun
from longcop._base.exceptions import ConvergenceWarning, ModelError
from longcop._base.messages import Message, MessageLike, Option
from longcop._base.specification import encode_specification
from longcop._base.summary import Summary
from longcop._base.validation import compute_tail_probability, to_float_array, validate_integer
from longcop._inference.sampling import find_unconverged_indices, format_convergence_failure
from longcop._modeling.results import OutcomeResult
from longcop.priors import Prior
lazy from longcop._modeling.posterior_records import DrawsRecord

MAX_VALUES = 500_000_000
PREDICTIVE_DRAWS = 1000
MAX_DIVERGENT_FRACTION = 0.02
_FEWER_DRAWS_ADVICE = t"Request fewer with {Option('draws')}"


@dataclass(frozen=True, repr=False, eq=False)
class Posterior(OutcomeResult):
    """The base class of the posterior draws that a model's `sample` returns."""

    _names: tuple[str, ...]
    _run: CoreRun
    """Its `values` begin with the named parameters. The remaining rows are model-specific state."""
    _priors: dict[str, Prior]
    _threads: int

    _statistic_names = (*OutcomeResult._statistic_names, "n_divergent")

    @property
    def draws(self) -> Mapping[str, FloatArray]:
        """A mapping from each parameter's name to a read-only array of shape (chains, draws)."""
        values = self._values.view()
        values.flags.writeable = False
        return frozendict(zip(self._names, values, strict=True))

    @property
    def priors(self) -> Mapping[str, Prior]:
        """The priors that were specified to replace the defaults, by key."""
        return frozendict(self._priors)

    @property
    def subjects(self) -> AnyIndex:
        """The subjects' ids, in the order of any array that has an axis for them."""
        return self._panel.subjects.copy()

    @property
    def n_divergent(self) -> int:
        """The number of divergent Hamiltonian transitions after warm-up."""
        return self._run["n_divergent"]

    @property
    def converged(self) -> bool:
        """Whether every R-hat is under 1.02 and every bulk effective sample size over 400."""
        return not find_unconverged_indices(self._run)

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """Return each parameter's posterior summary and convergence diagnostics.

        Parameters
        ----------
        level : float, default 0.95
            The posterior probability of each interval, at least 0.5 and below 1.

        Returns
        -------
        pandas.DataFrame
            A row per parameter. The columns are `mean`, `sd`, the highest-density interval from `hdi_lower` to
            `hdi_upper`, the Monte Carlo standard error of the mean `mcse`, `ess_bulk`, `ess_tail` and `r_hat`.
        """
        compute_tail_probability(level)
        mean, sd, mcse, bulk_ess, tail_ess, r_hat = self._run["diagnostics"].T
        lower, upper = np.transpose([_compute_shortest_interval(draws, level) for draws in self._values])
        columns = {"mean": mean, "sd": sd, "hdi_lower": lower, "hdi_upper": upper, "mcse": mcse}
        return pd.DataFrame(columns | {"ess_bulk": bulk_ess, "ess_tail": tail_ess, "r_hat": r_hat}, list(self._names))

    @property
    def medians(self) -> FloatSeries:
        """Each parameter's posterior median, which is more stable than the mean for a heavy-tailed posterior."""
        return pd.Series(np.median(self._values, axis=(1, 2)), list(self._names), name="median")

    def interval_ratio(self, level: float = 0.8) -> FloatSeries:
        """Return Brooks and Gelman's convergence diagnostic, which approaches 1 as the chains converge.

        Parameters
        ----------
        level : float, default 0.8
            The probability of the central intervals.

        Returns
        -------
        pandas.Series
            For each parameter, the interval's width in the pooled chains, divided by its mean width within chains.

        Raises
        ------
        ModelError
            If there is only one chain.
        """
        probabilities = [compute_tail_probability(level), 1 - compute_tail_probability(level)]
        if self._values.shape[1] < 2:
            raise ModelError("The interval ratio compares chains, so it needs at least two.")
        pooled_width = np.ptp(np.quantile(self._values, probabilities, axis=(1, 2)), axis=0)
        mean_chain_width = np.ptp(np.quantile(self._values, probabilities, axis=2), axis=0).mean(axis=1)
        ratio = np.divide(
            pooled_width, mean_chain_width, out=np.full_like(pooled_width, np.inf), where=mean_chain_width > 0
        )
        return pd.Series(ratio, list(self._names), name="interval_ratio")

    def predict(
        self,
        new: Any,
        quantiles: Sequence[float] = (0.25, 0.5, 0.75),
        population: bool = False,
        *,
        draws: int | None = None,
    ) -> pd.DataFrame:
        """Return posterior predictive quantiles of a new measurement at each row of `new`.

        Parameters
        ----------
        new : DataFrame
            The rows to predict at. A subject in the fitted data is predicted conditionally on all of that subject's
            visits. Any other id is a new subject.
        quantiles : sequence of float, default (0.25, 0.5, 0.75)
            The probabilities of the quantiles, strictly between 0 and 1.
        population : bool, default False
            Whether to treat every row as a new subject.
        draws : int, optional
            The number of evenly spaced draws to use from each chain. The default is about 1,000 in total.

        Returns
        -------
        pandas.DataFrame
            The quantiles, indexed like `new`, with the probabilities as column labels.
        """
        if population not in (True, False):
            raise ModelError(f"population must be True or False, not {population!r}.")
        probabilities = np.atleast_1d(to_float_array("quantiles", quantiles, ModelError))
        if probabilities.ndim > 1 or len(probabilities) == 0 or not ((probabilities > 0) & (probabilities < 1)).all():
            raise ModelError(f"quantiles must be numbers between 0 and 1, such as (0.05, 0.95), not {quantiles!r}.")
        return self._predict_quantiles(
            new, probabilities, population, self._get_default_draws() if draws is None else self._thin_draws(draws)
        )

    def to_arviz(self, *, log_likelihood: bool = True) -> Any:
        """Convert the posterior for ArviZ, which the extra `arviz` installs.

        Parameters
        ----------
        log_likelihood : bool, default True
            Whether to include the log-likelihood. It has one term per subject, so `arviz.loo` assesses the prediction
            of a whole new subject.

        Returns
        -------
        xarray.DataTree
            The groups `posterior`, `sample_stats` (the divergences), `observed_data` and `log_likelihood`.
        """
        try:
            to_dataset = arviz.dict_to_dataset
        except ModuleNotFoundError:
            raise ModuleNotFoundError("to_arviz needs ArviZ: pip install 'longcop[arviz]'.") from None

        # In a DataTree a slash would make a name a path, and a parameter cannot share a dimension's name.
        names = [
            f"{name}_" if name in ("chain", "draw") else name.replace("/", "\N{DIVISION SLASH}") for name in self._names
        ]
        observed = self._panel.to_series(self._data.y, "y")
        groups = {"posterior": to_dataset(dict(zip(names, self._values.copy(), strict=True)))}
        divergent_draws = self._run["divergent_draws"]
        if len(divergent_draws) == self.n_divergent:  # A file of format 1 has only their count.
            is_divergent = np.isin(np.arange(self._values[0].size), divergent_draws).reshape(self._values[0].shape)
            groups["sample_stats"] = to_dataset({"diverging": is_divergent})
        groups["observed_data"] = (
            observed.set_axis(pd.Index(observed.index.to_flat_index(), name="row")).to_frame().to_xarray()
        )
        if log_likelihood:
            self._check_draw_memory(
                self.n_subjects, self._thin_draws(None), "Pass log_likelihood=False, or sample fewer draws"
            )
            subjects = {"subject": self._panel.subjects.to_numpy()}
            log_likelihoods = {"y": self._compute_subject_log_likelihoods()}
            groups["log_likelihood"] = to_dataset(log_likelihoods, coords=subjects, dims={"y": ["subject"]})
        return xarray.DataTree.from_dict(groups)

    def summary(self, level: float = 0.95) -> Summary:
        """Return a report of the model, the priors, `medians` and `table`, with notes on any problems.

        Parameters
        ----------
        level : float, default 0.95
            The posterior probability of each interval, at least 0.5 and below 1.

        Returns
        -------
        Summary
            A report that prints as text and displays as HTML in a notebook.
        """
        chain_count, draw_count = self._values.shape[1:]
        title, fields, notes = self._describe_model()
        warmup = self._run["warmup"]
        run_description = f"{chain_count} chain{'s' * (chain_count > 1)} of {draw_count:,}, after {warmup:,} of warm-up"
        if self.n_divergent:
            run_description += f"; {self.n_divergent:,} divergent transitions"
        priors = "; ".join(f"{name} ~ {prior}" for name, prior in self._priors.items())
        if self.n_divergent > MAX_DIVERGENT_FRACTION * chain_count * draw_count:
            notes.append("Many transitions diverged, which can bias the posterior. Very vague priors often cause it.")
        if not self.converged:
            notes = [
                f"The chains did NOT converge: {format_convergence_failure(self._names, self._run)}. "
                f"Do not rely on these numbers. {self._convergence_advice}.",
                *notes,
            ]
        return Summary(
            title,
            {
                **fields,
                "Priors": f"{priors}; defaults for any others" if priors else "defaults",
                "Draws": run_description,
            },
            {
                f"Posterior, with {100 * level:g}% highest-density intervals": pd.concat(
                    [self.medians, self.table(level)], axis=1
                )
            },
            notes,
        )

    def __repr__(self) -> str:
        parameter_count, chain_count, draw_count = self._values.shape
        status = "converged" if self.converged else "NOT converged"
        return f"<{type(self).__name__}: {parameter_count} parameters, {chain_count} x {draw_count:,} draws, {status}>"

    def _warn_unless_converged(self) -> None:
        if not self.converged:
            failure = format_convergence_failure(self._names, self._run)
            message = t"The chains did not converge: {failure}. {self._convergence_advice}."
            warnings.warn(ConvergenceWarning(message), stacklevel=3)

    @property
    def _values(self) -> FloatArray:
        return self._run["values"][: len(self._names)]

    @property
    def _convergence_advice(self) -> Message:
        return Message("Increase draws, or simplify the model")

    def _thin_draws(self, draws: int | None) -> FloatArray:
        """Return the parameters and state at `draws` evenly spaced draws of each chain, or at all draws if None."""
        values = self._run["values"]
        if draws is None:
            return values
        chain_length = values.shape[2]
        return values[:, :, np.arange(validate_integer("draws", draws, 1, chain_length)) * chain_length // draws]

    def _get_default_draws(self, total_count: int = PREDICTIVE_DRAWS) -> FloatArray:
        chain_count, chain_length = self._values.shape[1:]
        return self._thin_draws(min(chain_length, -(-total_count // chain_count)))

    @staticmethod
    def _check_draw_memory(
        values_per_draw: int, selected_draws: FloatArray, advice: MessageLike = _FEWER_DRAWS_ADVICE
    ) -> None:
        draw_count = selected_draws[0].size
        if values_per_draw * draw_count > MAX_VALUES:
            raise ModelError(t"{draw_count:,} draws of {values_per_draw:,} values would take over 4 GB. {advice}.")

    def _to_output(self, confidence_level: float) -> dict[str, Any]:
        output = super()._to_output(confidence_level)
        output["model"]["priors"] = {name: encode_specification(prior) for name, prior in self._priors.items()}
        return output

    def _describe_estimates(self, confidence_level: float) -> dict[str, Any]:
        table = self.table(confidence_level)
        return {"params": table["mean"].to_dict(), "table": pd.concat([self.medians, table], axis=1)}

    def _encode_draws(self) -> dict[str, Any]:
        """Return the fields of a `DrawsRecord`."""
        return vars(DrawsRecord.from_draws(self._names, self._run, self._priors))

    @abstractmethod
    def _describe_model(self) -> tuple[str, dict[str, str], list[str]]:
        """Return the summary's title, header fields and notes."""

    @abstractmethod
    def _predict_quantiles(
        self, new: Any, probabilities: FloatArray, population: bool, selected_draws: FloatArray
    ) -> pd.DataFrame: ...

    @abstractmethod
    def _compute_subject_log_likelihoods(self) -> FloatArray:
        """Return the log-likelihood terms, as an array of shape (chains, draws, subjects)."""


def _compute_shortest_interval(draws: FloatArray, confidence_level: float) -> FloatArray:
    sorted_draws = np.sort(draws, axis=None)
    span = int(confidence_level * len(sorted_draws))
    start = np.argmin(sorted_draws[span:] - sorted_draws[: len(sorted_draws) - span])
    return sorted_draws[[start, start + span]]
