"""The posterior of a linear mixed model."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from longcop._base.aliases import FloatArray
from longcop._base.records import RawRecord, Record
from longcop._base.seeds import Seed, draw_core_seed
from longcop._base.threads import resolve_thread_count
from longcop._data.frame import Frame, check_finite
from longcop._data.panel import remap_row_errors
from longcop._data.prediction_data import annotate_new_row_errors, find_subject_indices
from longcop._modeling.posterior import Posterior
from longcop._models.mixed.data import MixedModelData
from longcop._models.mixed.prediction_data import PredictionData
from longcop._models.mixed.spec import MixedModelSpec
from longcop.priors import Normal, Prior
lazy from longcop._models.mixed import serialization

MAX_PRIOR_Z_SCORE = 4


def find_conflicting_priors(names: list[str], beta: FloatArray, se: FloatArray, priors: dict[str, Prior]) -> list[str]:
    """Return the `names` whose likelihood estimate in `beta` conflicts with a normal prior.

    A conflict is a difference from the prior mean of more than `MAX_PRIOR_Z_SCORE` standard deviations, which combine
    the prior's standard deviation and the standard error `se`.
    """
    coefficient_priors = [priors.get(name, priors.get("coefficients")) for name in names]
    return [
        name
        for name, prior, estimate, standard_error in zip(names, coefficient_priors, beta, se, strict=False)
        if isinstance(prior, Normal)
        and abs(estimate - prior.mean) > MAX_PRIOR_Z_SCORE * np.hypot(prior.sd, standard_error)
    ]


@dataclass(frozen=True, repr=False, eq=False)
class MixedPosterior(Posterior, kind="mixed-posterior"):
    """The posterior draws of a linear mixed model, as `MixedModel.sample` returns them."""

    _data: MixedModelData
    _unidentified_count: int
    _conflicting_names: list[str]

    @property
    def model(self) -> MixedModelSpec:
        """The model that was fitted."""
        return self._data.model

    def draw_effects(self, *, draws: int | None = None, seed: Seed = None) -> dict[str, FloatArray]:
        """Draw the subjects' random effects, conditionally on each draw of the parameters.

        Parameters
        ----------
        draws : int, optional
            The number of evenly spaced draws to use from each chain. The default is all of them.
        seed : int or numpy.random.Generator, optional
            The source of random numbers. Equal seeds give equal results.

        Returns
        -------
        dict of str to numpy.ndarray
            For each random effect, an array of shape (chains, draws, subjects), in the order of `subjects`.
        """
        names = self._data.covariance.random.names
        values = self._draw_latent_values(PredictionData.from_random_effects(self._data), draws, seed)
        return {name: np.moveaxis(values[i :: len(names)], 0, 2) for i, name in enumerate(names)}

    def draw_paths(self, new: Any, *, draws: int | None = None, seed: Seed = None) -> FloatArray:
        """Draw the response without its measurement error at each row of `new`.

        A subject's rows are drawn jointly, conditionally on all of that subject's visits.

        Parameters
        ----------
        new : DataFrame
            The rows to predict at. An id that is not in the fitted data is a new subject.
        draws : int, optional
            The number of evenly spaced draws to use from each chain. The default is all of them.
        seed : int or numpy.random.Generator, optional
            The source of random numbers. Equal seeds give equal results.

        Returns
        -------
        numpy.ndarray
            The paths, with shape (chains, draws, rows).
        """
        frame = Frame(new, fitted_columns=self._panel.columns)
        with annotate_new_row_errors(frame):
            subjects = find_subject_indices(self._panel, frame, population=False, distinguish_new_subjects=True)
            targets = PredictionData.from_frame(self._data, frame, subjects)
            values = targets.restore_order(self._draw_latent_values(targets, draws, seed))
            values += self._data.compute_new_offset(frame)[:, None, None]
            check_finite(values.sum(axis=(1, 2)), "The path")
        return np.moveaxis(values, 0, 2)

    def _draw_latent_values(self, targets: PredictionData, draws: int | None, seed: Seed) -> FloatArray:
        """Return draws of `targets`, as an array of shape (targets, chains, draws)."""
        selected_draws = self._thin_draws(draws)
        self._check_draw_memory(len(targets.order), selected_draws)
        with remap_row_errors(targets.order):
            values = self._data.design.draw_latent(
                self._to_core_states(selected_draws), targets, draw_core_seed(seed), self._threads
            )
        return values.reshape(len(values), *selected_draws.shape[1:])

    def _to_core_states(self, selected_draws: FloatArray) -> FloatArray:
        """Return a column per draw, with the coefficients followed by the state after the named parameters."""
        states = np.delete(selected_draws, slice(len(self._data.fixed.names), len(self._names)), axis=0)
        return states.reshape(len(states), -1)

    def _describe_model(self) -> tuple[str, dict[str, str], list[str]]:
        notes = [
            f"The prior for {name} conflicts with the data, so a variance may be inflated to compensate."
            for name in self._conflicting_names
        ]
        if self._unidentified_count:
            notes.append(
                f"The design leaves {self._unidentified_count} of the covariance parameters unidentified, so the "
                "priors alone determine their values. Each subject's effects and paths depend on those values."
            )
        return f"Bayesian linear mixed model for {self._data.response}", self._data.summary_fields, notes

    def _predict_quantiles(
        self, new: Any, probabilities: FloatArray, population: bool, selected_draws: FloatArray
    ) -> pd.DataFrame:
        frame = Frame(new, fitted_columns=self._panel.columns)
        with annotate_new_row_errors(frame):
            targets = PredictionData.from_frame(self._data, frame, find_subject_indices(self._panel, frame, population))
            with remap_row_errors(targets.order):
                values = self._data.design.compute_predictive_quantiles(
                    self._to_core_states(selected_draws), targets, probabilities, self._threads
                )
            values = targets.restore_order(values) + self._data.compute_new_offset(frame)[:, None]
            check_finite(values.sum(axis=1), "The prediction")
        return pd.DataFrame(values, frame.index, probabilities)

    def _compute_subject_log_likelihoods(self) -> FloatArray:
        selected_draws = self._thin_draws(None)
        values = self._data.design.compute_subject_log_likelihoods(self._to_core_states(selected_draws), self._threads)
        return values.T.reshape(*selected_draws.shape[1:], -1)

    def _to_record(self) -> Record:
        return serialization.MixedPosteriorRecord.from_data(
            self.model,
            self._data,
            **self._encode_draws(),
            n_unidentified=self._unidentified_count,
            conflicts=self._conflicting_names,
        )

    @classmethod
    def _from_record(cls, raw: RawRecord) -> Self:
        record = raw.decode(serialization.MixedPosteriorRecord)
        data = serialization.decode_data(record)
        return cls(data, *record.to_draws(), resolve_thread_count(None), record.n_unidentified, record.conflicts)
