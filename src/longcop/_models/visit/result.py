"""A fitted regression at each visit."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import special

from longcop._base.aliases import FloatArray, FloatSeries, IndexArray
from longcop._base.exceptions import DataError, RowError
from longcop._base.records import RawRecord, Record
from longcop._base.seeds import Seed, draw_core_seed, make_rng
from longcop._base.summary import Summary
from longcop._base.validation import check_choice, compute_tail_probability
from longcop._data.design_matrix import evaluate_new_rows
from longcop._data.frame import Frame
from longcop._data.prediction_data import annotate_new_row_errors
from longcop._inference.delta_method import compute_contrast_variances
from longcop._inference.estimates import Estimates
from longcop._inference.resampling import BootstrapMixin, BootstrapOptions, BootstrapTarget
from longcop._inference.seemingly_unrelated import SeeminglyUnrelated
from longcop._inference.terms import TermLayout
from longcop._modeling.margin import Margin
from longcop._modeling.simulated_frame import build_simulated_frame
from longcop._models.mixed.data import MixedModelData
from longcop._models.visit.data import Visit
from longcop._models.visit.spec import VisitModelSpec
from longcop._native import core
lazy from longcop._models.mixed.serialization import FitRecord
lazy from longcop._models.visit import serialization


@dataclass(frozen=True, repr=False, eq=False)
class VisitResult(Margin, BootstrapMixin, kind="visit"):
    """The regressions at each visit, as `VisitModel.fit` returns them.

    A parameter's name ends with its visit, as in `sex[T.m] [visit=2]`.
    """

    _data: MixedModelData
    _model: VisitModelSpec
    _visits: tuple[Visit, ...]

    _statistic_names = (*Margin._statistic_names, "llf", "aic", "bic", "n_params")

    @property
    def model(self) -> VisitModelSpec:
        """The model that was fitted."""
        return self._model

    @property
    def method(self) -> str:
        """The estimation method, `"reml"` or `"ml"`."""
        return self._visits[0].fit.method

    @property
    def converged(self) -> bool:
        """Whether every visit's fit converged."""
        return all(visit.fit.converged for visit in self._visits)

    @property
    def llf(self) -> float:
        """The sum of the visits' log-likelihoods, restricted under REML, which treats the visits as independent."""
        return sum(visit.fit.llf for visit in self._visits)

    @property
    def n_params(self) -> int:
        """The total number of coefficients and variances over all visits."""
        return sum(visit.fit.n_params for visit in self._visits)

    @property
    def variance(self) -> FloatSeries:
        """Each visit's residual variance."""
        return pd.Series({f"sigma2 [{visit.name}]": visit.fit._fit["scale"] for visit in self._visits}, name="estimate")

    def residuals(self) -> FloatSeries:
        """Return the response minus its fitted value.

        Returns
        -------
        pandas.Series
            The residuals, indexed like the rows that were used.
        """
        residuals = self._data.y - self._data.offset
        for visit in self._visits:
            residuals[visit.rows] -= visit.fit._data.fixed.values @ visit.fit._fit["beta"]
        return self._panel.to_series(residuals, "residual")

    def predict(
        self, new: Any, interval: Literal["confidence", "prediction"] = "confidence", level: float = 0.95
    ) -> pd.DataFrame:
        """Return the fitted mean at each row of `new`, with its standard error and interval.

        Parameters
        ----------
        new : DataFrame
            The rows to predict at. Each time must be a visit in the fitted data.
        interval : {"confidence", "prediction"}, default "confidence"
            Whether `se` and the interval are for the mean or for a new measurement.
        level : float, default 0.95
            The confidence level, at least 0.5 and below 1.

        Returns
        -------
        pandas.DataFrame
            The columns `mean`, `se`, `lower` and `upper`, indexed like `new`.

        Raises
        ------
        DataError
            If a row's time is not a fitted visit, or its mean is not estimable at that visit.
        """
        check_choice("interval", interval, ("confidence", "prediction"))
        frame, tail_probability = Frame(new, fitted_columns=self._panel.columns), compute_tail_probability(level)
        mean, se, half_width = np.empty((3, len(frame.index)))
        with annotate_new_row_errors(frame):
            for visit, rows, x in self._split_by_visit(frame):
                fit = visit.fit._fit
                variance = compute_contrast_variances(x, fit) + (interval == "prediction") * fit["scale"]
                mean[rows], se[rows] = x @ fit["beta"], np.sqrt(variance * visit.bias_correction)
                half_width[rows] = -special.stdtrit(visit.dof, tail_probability) * se[rows]
            mean += self._data.compute_new_offset(frame)
        return pd.DataFrame(
            {"mean": mean, "se": se, "lower": mean - half_width, "upper": mean + half_width}, frame.index
        )

    def simulate(self, seed: Seed = None) -> pd.DataFrame:
        """Draw a new response from the fitted regressions, independently at each visit.

        Parameters
        ----------
        seed : int or numpy.random.Generator, optional
            The source of random numbers. Equal seeds give equal results.

        Returns
        -------
        pandas.DataFrame
            The rows and columns that were used, with the new response as for `MixedResult.simulate`.
        """
        rng, response = make_rng(seed), np.empty(self.nobs)
        for visit in self._visits:
            response[visit.rows] = visit.fit._data.design.simulate(visit.fit._fit, draw_core_seed(rng))
        return build_simulated_frame([self._data], [response])

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """Return the coefficients and then the variances, with exact intervals.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level, at least 0.5 and below 1.

        Returns
        -------
        pandas.DataFrame
            A row per parameter, with the columns `estimate`, `se`, `dof`, `t`, `p`, `lower` and `upper`. The variances
            have only `estimate`, `lower` and `upper`.
        """
        return pd.concat([self._build_coefficient_table(level), self._build_variance_table(level)])

    def summary(self, level: float = 0.95) -> Summary:
        """Return a report of the estimates, with a note on any columns that were dropped at a visit.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level, at least 0.5 and below 1.

        Returns
        -------
        Summary
            A report that prints as text and displays as HTML in a notebook.
        """
        names = self._data.fixed.names
        dropped_names = [
            name for i, name in enumerate(names) if any(i not in visit.estimated_columns for visit in self._visits)
        ]
        return Summary(
            f"Regression at each visit for {self._data.response}, by {self.method.upper()}",
            {
                "Formula": self.model.formula,
                **self._panel.summary_fields,
                "Fit": f"log-likelihood {self.llf:.2f}, AIC {self.aic:.2f}, BIC {self.bic:.2f}",
                "Parameters": str(self.n_params),
            },
            {
                f"Coefficients, with {100 * level:g}% intervals": self._build_coefficient_table(level),
                f"Variances, with {100 * level:g}% intervals": self._build_variance_table(level),
            },
            [f"Left out where constant or aliased at a visit: {', '.join(dropped_names)}."] * bool(dropped_names),
        )

    @cached_property
    def _estimates(self) -> Estimates:
        columns = self._data.fixed.names
        names = [name for visit in self._visits for name in visit.list_coefficient_names(columns)]
        regressions = [visit.regression for visit in self._visits]
        return Estimates(names, np.concatenate([fit.beta for fit in regressions]), SeeminglyUnrelated(regressions))

    def _build_term_contrasts(self, anova_type: int) -> dict[str, FloatArray]:
        """Stack each term's contrasts at every visit that estimates it."""
        layout, start, coefficient_count = self._data.term_layout, 0, len(self._estimates.names)
        blocks: dict[str, list[FloatArray]] = {":".join(factor.text for factor in term): [] for term in layout.terms}
        for visit in self._visits:
            if anova_type == 3:
                _check_type_3_estimable(layout, visit)
            stop, metric = start + len(visit.estimated_columns), visit.fit._fit["beta_covariance"]
            for term, rows in layout.build_contrasts(anova_type, metric, visit.estimated_columns).items():
                blocks[term].append(np.pad(rows, ((0, 0), (start, coefficient_count - stop))))
            start = stop
        return {term: np.vstack(term_blocks) for term, term_blocks in blocks.items() if term_blocks}

    def _build_bootstrap_target(self, method: str) -> BootstrapTarget:
        # Within a visit, every column is constant for a subject.
        column_count = max(len(visit.estimated_columns) for visit in self._visits)
        return BootstrapTarget(
            self._run_replicates, self.params, list(self._estimates.names), self._sample_sizes, column_count
        )

    def _run_replicates(self, options: BootstrapOptions) -> tuple[FloatArray, int]:
        return self._to_core_margin(False, options.threads).bootstrap(self._panel.clusters, options)

    def _to_core_margin(self, is_innovation: bool, threads: int) -> core.Margin:
        visits = [(visit.fit._data.design, visit.fit._fit, visit.rows) for visit in self._visits]
        return core.Margin.from_visit_fits(visits, self._panel.offsets, is_innovation)

    def _has_independent_scores(self, is_innovation: bool) -> bool:
        return True

    def _get_fixed_effects_key(self) -> set[Hashable]:
        return {*super()._get_fixed_effects_key(), self.model.time}

    def _to_record(self, used_rows: IndexArray | None = None) -> Record:
        visits = [FitRecord.from_fit(visit.fit._data, visit.fit._fit) for visit in self._visits]
        return serialization.VisitRecord.from_data(self.model, self._data, used_rows, visits=visits)

    @classmethod
    def _from_record(cls, raw: RawRecord) -> Self:
        record = raw.decode(serialization.VisitRecord)
        model = record.to_model(VisitModelSpec)
        data = record.to_data(MixedModelData, model._pooled_model)
        return cls(data, model, record.to_visits(model.time, data))

    def _refit(self, method: str) -> Self:
        return replace(self, _visits=tuple(replace(visit, fit=visit.fit._refit(method)) for visit in self._visits))

    def _predict_moments(self, frame: Frame, use_history: bool) -> tuple[FloatArray, FloatArray]:
        """Return each row's mean and standard deviation. Visits are independent, so `use_history` has no effect."""
        mean, standard_deviation = np.empty((2, len(frame.index)))
        for visit, rows, x in self._split_by_visit(frame):
            mean[rows], standard_deviation[rows] = x @ visit.fit._fit["beta"], math.sqrt(visit.fit._fit["scale"])
        return mean + self._data.compute_new_offset(frame), standard_deviation

    def _split_by_visit(self, frame: Frame) -> list[tuple[Visit, IndexArray, FloatArray]]:
        """Return each visit, with the indices of its rows in `frame` and their estimated design-matrix columns."""
        time_name, x = self.model.time, evaluate_new_rows(self._data.formula.fixed, frame, self._data.state)
        labels = frame.require_complete([time_name])[time_name].labels
        order, offsets = labels.recode(self._panel.columns[time_name].labels.levels, time_name).group_rows()
        groups = []
        for visit, rows in zip(self._visits, np.split(order, offsets[1:-1]), strict=True):
            if len(inestimable_rows := visit.find_inestimable_rows(x[rows])):
                reason = (
                    f"At {visit.name} the predictors differ from the fitted rows: a column that was dropped there as "
                    "constant or aliased has a different value, so the mean is not estimable."
                )
                raise RowError(reason, rows[inestimable_rows[0]])
            groups.append((visit, rows, x[rows][:, visit.estimated_columns]))
        return groups

    def _build_variance_table(self, confidence_level: float) -> pd.DataFrame:
        variance, tail_probability = self.variance, compute_tail_probability(confidence_level)
        dof = np.array([visit.dof for visit in self._visits])
        sums_of_squares = variance * dof * [visit.bias_correction for visit in self._visits]
        bounds = {
            "lower": sums_of_squares / special.chdtri(dof, tail_probability),
            "upper": sums_of_squares / special.chdtri(dof, 1 - tail_probability),
        }
        return pd.DataFrame({"estimate": variance, **bounds})

    def __repr__(self) -> str:
        return f"<VisitResult: {self.model.formula}, {len(self._visits)} visits, llf {self.llf:.2f}>"


def _check_type_3_estimable(layout: TermLayout, visit: Visit) -> None:
    """Raise `DataError` if the visit dropped a column of an interaction, whose cells a type 3 test averages over."""
    for column, term_index in enumerate(np.repeat(np.arange(len(layout.terms)), layout.matrix.widths).tolist()):
        if len(layout.terms[term_index]) > 1 and column not in visit.estimated_columns:
            raise DataError(
                f"At {visit.name}, {layout.matrix.names[column]!r} is constant or aliased, so the type 3 hypotheses "
                "are not estimable. Use type 2."
            )
