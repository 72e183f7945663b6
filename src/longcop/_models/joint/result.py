"""A fitted two-outcome model."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from longcop._base.aliases import AnyIndex, FloatArray, FloatSeries
from longcop._base.records import RawRecord, Record
from longcop._base.result import Predictor
from longcop._base.seeds import Seed, draw_core_seed
from longcop._base.summary import Summary
from longcop._base.validation import validate_bool
from longcop._data.prediction_data import annotate_new_row_errors
from longcop._inference.criteria import InformationCriteria
from longcop._inference.estimates import Estimates, EstimatesMixin, TestResult
from longcop._inference.resampling import BootstrapMixin, BootstrapOptions, BootstrapTarget
from longcop._inference.terms import TermLayout
from longcop._modeling.margin import Margin
from longcop._modeling.results import FitResult
from longcop._modeling.simulated_frame import build_simulated_frame
from longcop._models.joint import measures, prediction
from longcop._models.joint.copula_fit import CopulaFit
from longcop._models.joint.data import JointModelData
from longcop._models.joint.dependence import find_distinct_rows
from longcop._models.joint.diagnostics import GoodnessOfFit, compute_goodness_of_fit
from longcop._models.joint.inference import estimate_coefficients, mask_boundary_coefficients, run_constancy_test
from longcop._models.joint.spec import CopulaModelSpec
from longcop._models.joint.summary import build_summary, list_boundary_notes
from longcop._native import core
from longcop.copulas import Copula
lazy from longcop._models.joint import serialization


@dataclass(frozen=True, repr=False, eq=False)
class CopulaResult(FitResult, EstimatesMixin, InformationCriteria, BootstrapMixin, kind="joint"):
    """A fitted joint model, as returned by `CopulaModel.fit`.

    `params`, `bse`, `test`, `anova` and the other members for coefficients refer to the coefficients of the dependence
    formula, on the link's scale. The results of the margins are in `margins`.
    """

    _fit: CopulaFit
    _model: CopulaModelSpec
    _candidates: tuple[CopulaFit, ...]

    _statistic_names = (
        *("converged", "singular", "nobs", "n_subjects", "n_dropped"),
        *("llf", "aic", "bic", "n_params", "copula_llf", "n_pairs"),
    )

    @property
    def model(self) -> CopulaModelSpec:
        """The model that was fitted."""
        return self._model

    @property
    def margins(self) -> tuple[Margin, Margin]:
        """The results of the first and second margins."""
        return self._fit.stage.margins

    @property
    def method(self) -> str:
        """The estimation method of the margins, `"reml"` or `"ml"`."""
        return self.margins[0].method

    @property
    def copula(self) -> Copula:
        """The fitted copula. Where dependence varies, its `theta` has an entry for each row of `dependence()`."""
        theta = self._fit.estimate["theta"]
        return self._fit.make_copula(theta[0] if self._fit.design.is_constant else theta[self._display_order])

    @property
    def candidates(self) -> tuple[CopulaResult, ...]:
        """The fitted copulas in order of increasing `aic`: every family and rotation under `"auto"`, or else one."""
        return tuple(
            CopulaResult(
                fit,
                replace(
                    self.model, copula=fit.copula_spec.family, rotation=fit.copula_spec.rotation, df=fit.copula_spec.df
                ),
                (fit,),
            )
            for fit in sorted(self._candidates, key=lambda fit: fit.aic)
        )

    @property
    def copula_llf(self) -> float:
        """The sum of the copula's log-density over the pairs."""
        return self._fit.estimate["llf"]

    @property
    def llf(self) -> float:
        """The margins' log-likelihoods plus `copula_llf`. With marginal scores or tied times it is composite."""
        return sum(margin.llf for margin in self.margins) + self.copula_llf

    @property
    def n_params(self) -> float:
        """The total number of parameters. In a composite likelihood, those of the copula count as tr(H^-1 J)."""
        return sum(margin.n_params for margin in self.margins) + self._fit.n_params

    @property
    def converged(self) -> bool:
        """Whether both margins and the dependence converged."""
        return self._fit.estimate["converged"] and all(margin.converged for margin in self.margins)

    @property
    def singular(self) -> bool:
        """Whether any theta is on a boundary, which is either perfect dependence or independence."""
        return bool(self._fit.estimate["theta_on_boundary"].any())

    @property
    def n_pairs(self) -> int:
        """The number of rows that have both outcomes and all predictors of the dependence."""
        return self._data.n_pairs

    @property
    def nobs(self) -> int:
        """The number of rows that at least one margin used."""
        return sum(margin.nobs for margin in self.margins) - self._data.complete_row_count

    @property
    def n_subjects(self) -> int:
        """The number of subjects that at least one margin used."""
        return self._data.n_subjects

    @property
    def n_dropped(self) -> int:
        """The number of rows that neither margin could use."""
        return self.margins[0].nobs + self.margins[0].n_dropped - self.nobs

    def dependence(self, new: Any = None, level: float = 0.95) -> pd.DataFrame:
        """Tabulate the measures of dependence, with a confidence interval for Kendall's tau.

        Parameters
        ----------
        new : DataFrame, optional
            The predictors at which to evaluate the dependence. By default, each distinct row of the dependence's
            design matrix is used.
        level : float, default 0.95
            The confidence level of the intervals, at least 0.5 and below 1.

        Returns
        -------
        pandas.DataFrame
            The columns `theta`, `tau`, `spearman`, `tail_lower` and `tail_upper`, tau's sandwich standard error
            `tau_se`, and its interval from `tau_lower` to `tau_upper`. The index is that of `new`, if it is given.
        """
        design = self._fit.design
        if new is None:
            rows, index, row_indices = design.rows, design.index[self._display_order], self._display_order
        else:
            frame = prediction.read_new_frame(self._fit, new)
            with annotate_new_row_errors(frame):
                rows, index = design.evaluate_new_rows(frame), frame.index
            row_indices, representative_rows = find_distinct_rows(rows)
            rows = rows[representative_rows]
        columns = measures.evaluate_measures(self._fit, rows, level)
        return pd.DataFrame(np.array(list(columns.values())).T[row_indices], index, list(columns))

    def scores(self) -> pd.DataFrame:
        """Return the normal scores that the copula was fitted to.

        Returns
        -------
        pandas.DataFrame
            A column for each outcome and a row for each pair, with the index of those rows in the data.
        """
        stage, panel = self._fit.stage, self._data.margin_data[0].panel
        columns = dict(zip(stage.responses, stage.joint.get_normal_scores(), strict=True))
        return panel.restore_index(pd.DataFrame(columns, panel.rows[self._data.paired_rows[0]]).sort_index())

    def cov_params(self) -> pd.DataFrame:
        """Return the sandwich covariance matrix of the dependence's coefficients.

        Returns
        -------
        pandas.DataFrame
            The matrix, with NaN for each coefficient that involves a theta on its boundary.
        """
        return super().cov_params() * np.outer(*[np.where(self.bse.isna(), np.nan, 1)] * 2)

    def test_constancy(self, level: float = 0.95) -> TestResult:
        """Test the hypothesis that theta is the same for all pairs.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level of the intervals, at least 0.5 and below 1.

        Returns
        -------
        TestResult
            The joint F test, with the estimates and intervals of its contrasts.

        Raises
        ------
        ModelError
            If the model's dependence is constant.
        DataError
            If the hypothesis cannot be tested, as when a theta is on its boundary.
        """
        return run_constancy_test(self._fit, level)

    def gof(self, replicates: int = 2000, *, seed: Seed = None) -> GoodnessOfFit:
        """Test whether the pairs of normal scores follow the fitted copula.

        The test makes no assumption about the dependence between a subject's visits.

        Parameters
        ----------
        replicates : int, default 2000
            The number of random sign flips for the p-value, from 19 to 1,000,000.
        seed : int or numpy.random.Generator, optional
            The random seed. By default, the result differs between calls.

        Returns
        -------
        GoodnessOfFit
            The statistic and its p-value.

        Raises
        ------
        DataError
            If there are fewer than 10 subjects, or if a theta is at perfect dependence.
        """
        return compute_goodness_of_fit(self._fit, replicates, seed)

    def predict(
        self, new: Any, outcome: str | None = None, *, population: bool = False, level: float = 0.95
    ) -> pd.DataFrame:
        """Predict one outcome, conditional on the other outcome's value in the same row.

        With marginal scores, no other data of the subject are used. With innovation scores, the prediction is also
        conditional on the subject's strictly earlier visits in the fitted data.

        Parameters
        ----------
        new : DataFrame
            The predictors and the other outcome.
        outcome : str, optional
            The response to predict, as its formula writes it. By default, it is the outcome not in `new`, or else
            the second one.
        population : bool, default False
            Whether to ignore the subject's earlier visits under innovation scores.
        level : float, default 0.95
            The coverage probability of the prediction interval, at least 0.5 and below 1.

        Returns
        -------
        pandas.DataFrame
            The conditional `mean`, standard deviation `se` and `median`, and the prediction interval from `lower` to
            `upper`, with the index of `new`.

        Raises
        ------
        DataError
            If a predictor or the other outcome is missing from `new`.
        """
        return prediction.predict_conditional(self._fit, new, outcome, validate_bool("population", population), level)

    def probability(
        self,
        new: Any = None,
        *,
        below: prediction.OutcomeLimits = None,
        above: prediction.OutcomeLimits = None,
        quantiles: bool = False,
        population: bool = False,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Compute the probability that both outcomes lie within limits at one visit.

        Parameters
        ----------
        new : DataFrame, optional
            The predictors. It may be omitted only if `quantiles` is true and the dependence is constant.
        below, above : mapping of str to array_like, optional
            The upper and the lower limits, keyed by outcome. Each is a number, or has a value for each row of `new`.
            At least one limit is required.
        quantiles : bool, default False
            Whether the limits are probabilities, so that 0.05 means the fifth centile for that row.
        population : bool, default False
            Whether to ignore the subject's earlier visits, as for `predict`.
        level : float, default 0.95
            The confidence level of the intervals, at least 0.5 and below 1.

        Returns
        -------
        pandas.DataFrame
            The columns `probability` and `if_independent`, which is the probability under independence, with the
            index of `new`. If `quantiles` is true, there are also the probability's `se`, `lower` and `upper`.
        """
        options = validate_bool("quantiles", quantiles), validate_bool("population", population), level
        return prediction.compute_probability(self._fit, new, below, above, *options)

    def simulate(self, seed: Seed = None) -> pd.DataFrame:
        """Simulate both outcomes from the fitted model.

        Parameters
        ----------
        seed : int or numpy.random.Generator, optional
            The random seed. By default, the result differs between calls.

        Returns
        -------
        pandas.DataFrame
            The rows and columns that the fit used, with new values of both outcomes.
        """
        fit = self._fit
        simulator = core.JointSimulator(fit.stage.joint, fit.kernel, fit.estimate["theta"])
        responses = simulator.draw_responses(draw_core_seed(seed))
        return build_simulated_frame(self._data.margin_data, responses, self._data.predictors)

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """Tabulate the measures and coefficients of the dependence, and then the parameters of each margin.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level of the intervals, at least 0.5 and below 1.

        Returns
        -------
        pandas.DataFrame
            The columns `estimate`, `se`, `dof`, `t`, `p`, `lower` and `upper`. The labels of a margin's rows begin
            with its response, as in `height: month`.
        """
        return self._tabulate(None, level)

    def summary(self, level: float = 0.95) -> Summary:
        """Summarise the copula and both margins.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level of the intervals, at least 0.5 and below 1.

        Returns
        -------
        Summary
            A printable report, with diagnostics of the normal scores.
        """
        return build_summary(self, self._fit, len(self._candidates), level)

    def _tabulate(self, names: Sequence[str] | None, confidence_level: float) -> pd.DataFrame:
        """Return the rows of `table`, omitting any margin that has no parameter in `names` unless that is None."""
        tables = [measures.build_table(self._fit, confidence_level)]
        if not self._fit.design.is_constant:
            tables.append(_prefix_labels("dependence", self._build_coefficient_table(confidence_level)))
        for margin, response in zip(self.margins, self._fit.stage.responses, strict=True):
            margin_names = [
                name.removeprefix(f"{response}: ") for name in names or [] if name.startswith(f"{response}: ")
            ]
            if margin_names or names is None:
                table = (
                    margin.table(confidence_level)
                    if names is None
                    else margin._tabulate(margin_names, confidence_level)
                )
                tables.append(_prefix_labels(response, table))
        return pd.concat(tables).reindex(columns=["estimate", "se", "dof", "t", "p", "lower", "upper"])

    @cached_property
    def _estimates(self) -> Estimates:
        return estimate_coefficients(self._fit)

    @property
    def _reported_values(self) -> FloatArray:
        return mask_boundary_coefficients(self._fit)

    def _build_term_contrasts(self, anova_type: int) -> dict[str, FloatArray]:
        design = self._fit.design
        layout = TermLayout(design.terms, design.matrix, design.columns, design.state)
        return layout.build_contrasts(anova_type, self._estimates.method.metric)

    def _evaluate_curve(self, name: str, points: AnyIndex, confidence_level: float) -> pd.DataFrame | None:
        if name != "tau":
            return None
        table = self.dependence(points.to_frame(index=False), confidence_level)
        return table.rename(columns={"tau": "estimate", "tau_lower": "lower", "tau_upper": "upper"})

    def _describe_estimates(self, confidence_level: float) -> dict[str, Any]:
        return {
            "params": self.params.to_dict(),
            "copula": {"name": self.copula.name, "rotation": self.copula.rotation, "df": self.copula.df},
            "margins": [
                margin._to_output(confidence_level) | {"notes": margin.summary(confidence_level).notes}
                for margin in self.margins
            ],
            "table": self.table(confidence_level),
        }

    def _get_predictor(self) -> Predictor:
        first, second = self._data.panels
        columns = {**first.columns, **second.columns, **self._data.predictors}
        return Predictor(self.predict, columns, self.model._subject, first.time_name)

    def _to_record(self) -> Record:
        return serialization.JointRecord.from_fits(self.model, self._candidates, self._fit)

    @classmethod
    def _from_record(cls, raw: RawRecord) -> Self:
        record = raw.decode(serialization.JointRecord)
        fits = record.to_fits(model := record.to_model(CopulaModelSpec))
        return cls(fits[record.chosen], model, fits)

    def _build_bootstrap_target(self, method: str) -> BootstrapTarget:
        """Return a target with the measures, the coefficients if not saturated, an estimated `df`, and the margins."""
        fit, design = self._fit, self._fit.design
        if self.singular:
            warnings.warn(f"The dependence's intervals are not valid, as {list_boundary_notes(fit)[0]}", stacklevel=3)
        contrasts: FloatArray = design.basis[: 0 if design.is_saturated else None]
        estimate_groups = [
            measures.build_estimates(fit),
            _prefix_labels("dependence", pd.Series(self._estimates.values, self._estimates.index)[: len(contrasts)]),
            pd.Series({"df": fit.estimate["df"]} if fit.estimates_df else {}, dtype=float),
            *(_prefix_labels(margin._data.response, margin.params) for margin in self.margins),
        ]
        run_replicates = partial(self._run_replicates, contrasts)
        coefficient_names = [*group.index for group in (estimate_groups[1], *estimate_groups[3:])]
        column_count = max(data.count_subject_level_columns() for data in self._data.margin_data)
        return BootstrapTarget(
            run_replicates, pd.concat(estimate_groups), coefficient_names, self._sample_sizes, column_count
        )

    def _run_replicates(self, contrasts: FloatArray, options: BootstrapOptions) -> tuple[FloatArray, int]:
        fit = self._fit
        return fit.stage.joint.bootstrap(
            fit.copula_spec.fitter, fit.estimate, fit.design.is_tabulated, contrasts, options
        )

    @property
    def _data(self) -> JointModelData:
        return self._fit.stage.data

    @property
    def _display_order(self) -> Any:
        """The indexer that puts the dependence levels in the row order of `dependence()`."""
        design = self._fit.design
        return slice(None) if design.is_tabulated else design.index.argsort()

    def __repr__(self) -> str:
        copula = (
            repr(self.copula) if self._fit.design.is_constant else f"{self._fit.copula_spec} in {self.model.dependence}"
        )
        return f"<CopulaResult: {copula}, {self.n_pairs:,} pairs, llf {self.llf:.2f}>"


def _prefix_labels[Table: (FloatSeries, pd.DataFrame)](prefix: str, table: Table) -> Table:
    return table.set_axis([f"{prefix}: {name}" for name in table.index])
