"""The posterior of a median model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from longcop._base.aliases import AnyIndex, FloatArray, FloatSeries, IndexArray
from longcop._base.exceptions import DataError
from longcop._base.messages import Message, Option
from longcop._base.records import RawRecord, Record
from longcop._base.seeds import Seed, draw_core_seed, make_rng
from longcop._base.specification import encode_specification
from longcop._base.summary import Summary
from longcop._base.threads import resolve_thread_count
from longcop._base.validation import compute_tail_probability, to_float_array
from longcop._data.frame import Frame, check_finite
from longcop._data.panel import remap_row_errors
from longcop._data.prediction_data import annotate_new_row_errors, find_subject_indices
from longcop._modeling.posterior import Posterior
from longcop._models.median.data import MedianModelData
from longcop._models.median.error_model import ErrorModel
from longcop._models.median.result import fit_median_data
from longcop._models.median.spec import MedianModelSpec
from longcop._models.median.specification_check import SpecificationCheck
from longcop._models.median.trend import Spline
from longcop._native import core
lazy from longcop._models.median import serialization

type GroupPredictor = Callable[[tuple[int, IndexArray, FloatArray, FloatArray, FloatArray]], FloatArray]
"""Predicts one group's rows from (group index, subject indices, design matrix, scale design matrix, times)."""


@dataclass(frozen=True, repr=False, eq=False)
class MedianPosterior(Posterior, kind="median-posterior"):
    """The posterior of a median model, as returned by `MedianModel.sample`."""

    _data: MedianModelData
    _errors: ErrorModel

    @property
    def model(self) -> MedianModelSpec:
        """The model that was sampled. Its `by` is set if `sample` chose groups automatically."""
        return self._data.model

    @property
    def spline(self) -> Spline | None:
        """The fitted trend's degree and knot positions, or None if there is no trend."""
        return self._data.spline

    @property
    def resolution(self) -> float:
        """The specified or inferred rounding step of the response, or 0 for none."""
        return self._errors.response.resolution

    @property
    def share_below(self) -> float:
        """The fraction of negative residuals. A value far from 0.5 indicates a misspecified error distribution."""
        return float(np.mean(self._residuals < 0))

    def residuals(self) -> FloatSeries:
        """Return the response minus the posterior mean of its median.

        Returns
        -------
        pandas.Series
            The residuals, with the index of the rows that were used.
        """
        return self._panel.to_series(self._residuals, "residual")

    def trend(self, times: ArrayLike, level: float = 0.95) -> pd.DataFrame:
        """Evaluate the trend, which is the median where the linear terms are 0.

        Parameters
        ----------
        times : array_like
            A time or a sequence of times, of the same type as the time column.
        level : float, default 0.95
            The posterior probability of the intervals, at least 0.5 and below 1.

        Returns
        -------
        pandas.DataFrame
            The posterior mean `estimate`, the standard deviation `se`, and the central interval from `lower` to
            `upper`, indexed by `times`.

        Raises
        ------
        ModelError
            If the model has no trend.
        """
        index, rows = self._data.build_trend_rows(times)
        self._check_draw_memory(len(index), self._values, "Request fewer times")
        return _summarize_draws(rows @ self._coefficients, level).set_axis(index)

    def error_density(self, values: ArrayLike, group: object = None, level: float = 0.95) -> pd.DataFrame:
        """Evaluate the density of the errors, with the terms of `scale` at their means.

        Parameters
        ----------
        values : array_like
            A finite number or a sequence of them, at which to evaluate the density.
        group : object, optional
            A level of the model's `by` column. It is required if the model has one, and must otherwise be None.
        level : float, default 0.95
            The posterior probability of the intervals, at least 0.5 and below 1.

        Returns
        -------
        pandas.DataFrame
            The same columns as for `trend`, indexed by `values`.
        """
        points = np.atleast_1d(to_float_array("values", values))
        if points.ndim > 1 or not np.isfinite(points).all():
            raise DataError("values must be a list of finite numbers.")
        selected_draws = self._get_default_draws()
        self._check_draw_memory(len(points), selected_draws, "Request fewer values")
        densities = self._errors.design.compute_error_densities(
            self._to_core_states(selected_draws), self._errors.find_group_index(group), points
        )
        return _summarize_draws(densities, level).set_axis(pd.Index(points, name="error"))

    def draw_responses(self, new: Any, *, draws: int | None = None, seed: Seed = None) -> FloatArray:
        """Draw new measurements from the posterior predictive distribution.

        A subject's rows are drawn jointly, conditional on all of that subject's visits in the fitted data.

        Parameters
        ----------
        new : DataFrame
            The subject ids, times and predictors. An id that is not in the fitted data denotes a new subject.
        draws : int, optional
            The number of evenly spaced draws to use from each chain. By default, all are used.
        seed : int or numpy.random.Generator, optional
            The random seed. By default, the result differs between calls.

        Returns
        -------
        numpy.ndarray of shape (chains, draws, rows)
            The response at each row of `new`.
        """
        selected_draws, rng, design = self._thin_draws(draws), make_rng(seed), self._errors.design
        frame, states = Frame(new, fitted_columns=self._panel.columns), self._to_core_states(selected_draws)
        self._check_draw_memory(len(frame.index), selected_draws)
        values = self._predict_by_group(
            frame,
            False,
            selected_draws[0].size,
            lambda inputs: design.draw_predictive(states, *inputs, draw_core_seed(rng), self._threads),
            separate_new_subjects=True,
        )
        return values.T.reshape(*selected_draws.shape[1:], -1)

    def summary(self, level: float = 0.95) -> Summary:
        """Summarise the posterior, with the least-absolute-deviations estimates in the column `L1` for comparison.

        Parameters
        ----------
        level : float, default 0.95
            The posterior probability of the intervals, at least 0.5 and below 1.

        Returns
        -------
        Summary
            A printable report.
        """
        summary = super().summary(level)
        for table in summary.tables.values():
            table.insert(0, "L1", self._specification_check.l1_fit.params)
        return summary

    @property
    def _convergence_advice(self) -> Message:
        if self.model.exact:
            return Message(
                t"The exact model's likelihood is discontinuous, so its chains do not mix beyond a few hundred rows: "
                t"use {Option('exact', False)}"
            )
        return super()._convergence_advice

    @property
    def _coefficients(self) -> FloatArray:
        """The draws of the linear and trend coefficients, with shape (coefficients, total draws)."""
        return self._values[: len(self._data.names)].reshape(len(self._data.names), self._values[0].size)

    @cached_property
    def _residuals(self) -> FloatArray:
        return np.asarray(self._data.y_minus_offset - self._data.x @ self._coefficients.mean(axis=1))

    @property
    def _scaled_residuals(self) -> FloatArray:
        """The residuals, rescaled to the error scale at the means of the scale's terms."""
        return self._residuals / self._compute_scale_factors(self._errors.scale.to_numpy())

    def _compute_scale_factors(self, columns: FloatArray) -> FloatArray:
        """Return the error scale at each row of `columns`, relative to the scale at the means of its terms."""
        scale, start = self._errors.scale, len(self._data.names)
        scale_coefficients = self._values[start : start + scale.shape[1]].mean(axis=(1, 2))
        return np.asarray(np.exp((columns - scale.to_numpy().mean(axis=0)) @ scale_coefficients))

    def _to_core_states(self, selected_draws: FloatArray) -> FloatArray:
        """Return the sampler's internal states, which follow the named parameters, with one column per draw."""
        return selected_draws[len(self._names) :].reshape(-1, selected_draws[0].size)

    @cached_property
    def _specification_check(self) -> SpecificationCheck:
        return SpecificationCheck.from_fit(fit_median_data(self._data), self._coefficients.mean(axis=1))

    def _describe_model(self) -> tuple[str, dict[str, str], list[str]]:
        model, errors, process = self.model, self._errors, self._errors.process
        distribution = (
            "skewed Laplace"
            if model.errors == "laplace"
            else f"Dirichlet process, alpha {process.alpha:g}, size {process.size}, {process.guess} base measure"
        )
        pairs = zip(errors.correlations, errors.levels, strict=True)
        fields = {
            **self._data.summary_fields,
            "Errors": f"{'exact' if model.exact else 'smooth'} {distribution}"
            + (f"; rounded to {self.resolution:g}" if self.resolution else ""),
            "Correlation": ", ".join(
                f"{name} where {model.by} is {level}" if model.by else name for name, level in pairs
            ),
            "Below the median": f"{self.share_below:.1%} of rows",
        }
        notes = list(map(str, self._specification_check.notes))
        repeated_groups = errors.groups[self._panel.offsets[:-1]][np.diff(self._panel.offsets) > 1]
        for group_index, level in enumerate(errors.levels):
            if group_index not in repeated_groups and errors.correlations[group_index] != "independent":
                group_clause = f" where {model.by} is {level}" if model.by else ""
                notes.append(
                    f"Every subject{group_clause} has one visit, so the correlation's posterior is only its prior."
                )
        return f"Bayesian median regression for {self._data.response}", fields, notes

    def _predict_quantiles(
        self, new: Any, probabilities: FloatArray, population: bool, selected_draws: FloatArray
    ) -> pd.DataFrame:
        frame = Frame(new, fitted_columns=self._panel.columns)
        states, design = self._to_core_states(selected_draws), self._errors.design
        values = self._predict_by_group(
            frame,
            population,
            len(probabilities),
            lambda inputs: design.compute_predictive_quantiles(states, *inputs, probabilities, self._threads),
        )
        return pd.DataFrame(values, frame.index, probabilities)

    def _predict_by_group(
        self,
        frame: Frame,
        population: bool,
        column_count: int,
        predict_group: GroupPredictor,
        separate_new_subjects: bool = False,
    ) -> FloatArray:
        """Call `predict_group` for each error group, and return `column_count` values for each row of `frame`.

        The model's offset is added to the values. If `separate_new_subjects` is true, each unknown id gets a distinct
        subject index.
        """
        model, values = self.model, np.empty((len(frame.index), column_count))
        with annotate_new_row_errors(frame):
            subjects = find_subject_indices(self._panel, frame, population, separate_new_subjects)
            x, scale_x = self._data.evaluate_new_x(frame), self._errors.evaluate_new_scale(frame)
            time = frame.require_complete([model.time])[model.time].to_numbers()
            groups = np.zeros(len(values), np.intp)
            if model.by:
                groups = frame.require_complete([model.by])[model.by].labels.recode(self._errors.levels, model.by).codes
            order, _ = core.order_rows(subjects, time)
            for group in np.unique(groups):
                rows = order[groups[order] == group]
                with remap_row_errors(rows):
                    values[rows] = predict_group((int(group), subjects[rows], x[rows], scale_x[rows], time[rows]))
            values += self._data.compute_new_offset(frame)[:, None]
            check_finite(values.sum(axis=1), "The prediction")
        return values

    def _compute_subject_log_likelihoods(self) -> FloatArray:
        all_draws = self._thin_draws(None)
        values = self._errors.design.compute_subject_log_likelihoods(self._to_core_states(all_draws), self._threads)
        return values.T.reshape(*all_draws.shape[1:], -1)

    def _evaluate_curve(self, name: str, points: AnyIndex, confidence_level: float) -> pd.DataFrame | None:
        return self.trend(points, confidence_level) if name == "trend" else None

    def _to_record(self) -> Record:
        process = encode_specification(self._errors.process)
        return serialization.MedianPosteriorRecord.from_median_data(self._data, **self._encode_draws(), process=process)

    @classmethod
    def _from_record(cls, raw: RawRecord) -> Self:
        record = raw.decode(serialization.MedianPosteriorRecord)
        errors = record.to_error_model()
        error_parameter_names, state_size = errors.design.describe_draws()
        record.check_field(
            "names", record.names == [*errors.data.names, *error_parameter_names], "the model's parameters"
        )
        return cls(errors.data, *record.to_draws(state_size), resolve_thread_count(None), errors)


def _summarize_draws(draws: FloatArray, confidence_level: float) -> pd.DataFrame:
    """Return the mean, standard deviation and central interval of each row of `draws`."""
    tail_probability = compute_tail_probability(confidence_level)
    lower, upper = np.quantile(draws, [tail_probability, 1 - tail_probability], axis=1).reshape(2, -1)
    return pd.DataFrame(
        {"estimate": draws.mean(axis=1), "se": draws.std(axis=1, ddof=1), "lower": lower, "upper": upper}
    )
