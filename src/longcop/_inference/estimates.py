"""Tests and intervals for coefficients, under any inference method."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from longcop._base.aliases import FloatArray, FloatSeries, NameIndex
from longcop._base.exceptions import DataError, ModelError
from longcop._base.validation import compute_tail_probability, resolve_confidence_level
from longcop._inference.hypotheses import Hypothesis, drop_redundant_constraints, parse_hypothesis
from longcop._inference.method import InferenceMethod
from longcop._inference.t_distribution import build_t_table

SINGULARITY_TOLERANCE = 1e-10


@dataclass(frozen=True, repr=False, eq=False)
class TestResult:
    """The joint F test of a linear hypothesis, and a t test of each constraint.

    With one constraint, F is the square of t and the p-values are equal.

    Attributes
    ----------
    fvalue : float
        The F statistic.
    df_num : int
        The numerator degrees of freedom, which is the number of linearly independent constraints.
    df_denom : float
        The denominator degrees of freedom.
    pvalue : float
        The p-value of the F test.
    contrasts : pandas.DataFrame
        A row per constraint, with the columns `estimate`, `se`, `dof`, `t`, `p`, `lower` and `upper`. The estimate and
        interval are for the left side of the equation, and the t test is against the constant on its right side.
    """

    __test__ = False

    fvalue: float
    df_num: int
    df_denom: float
    pvalue: float
    contrasts: pd.DataFrame

    def __repr__(self) -> str:
        return f"{self.contrasts}\n\nF({self.df_num}, {self.df_denom:.1f}) = {self.fvalue:.4g}, p = {self.pvalue:.4g}"


@dataclass(frozen=True, eq=False)
class Estimates:
    """Named coefficients, with the method that gives their sampling distribution."""

    names: Sequence[str]
    values: FloatArray
    method: InferenceMethod

    @cached_property
    def index(self) -> NameIndex:
        return pd.Index(self.names)

    def to_series(self, values: FloatArray, name: str) -> FloatSeries:
        return pd.Series(values, self.index, name=name, copy=True)

    def build_table(self, confidence_level: float, values: FloatArray | None = None) -> pd.DataFrame:
        """Return the table of t tests. If given, `values` replaces the estimates, so that a result can mask some."""
        estimates = self.values if values is None else values
        return build_t_table(
            estimates, self.method.standard_errors, self.method.coefficient_dof, confidence_level, self.names
        )

    def compute_intervals(self, confidence_level: float) -> FloatArray:
        """Return each coefficient's estimate, standard error and bounds, without the cost of a DataFrame."""
        se = self.method.standard_errors
        half_width = -special.stdtrit(self.method.coefficient_dof, compute_tail_probability(confidence_level)) * se
        return np.array([self.values, se, self.values - half_width, self.values + half_width]).T

    def test_hypothesis(self, hypothesis: Hypothesis, confidence_level: float) -> TestResult:
        contrasts, constants, null_values, labels = hypothesis
        f_test = self._run_f_test(contrasts, null_values - constants)
        se, dof = self.method.compute_standard_errors(contrasts), self.method.compute_dof(contrasts)
        table = build_t_table(contrasts @ self.values + constants, se, dof, confidence_level, labels, null_values)
        return TestResult(*f_test, table)

    def test_terms(self, contrasts_by_term: Mapping[str, FloatArray]) -> pd.DataFrame:
        tests = [self._run_f_test(contrasts, np.zeros(len(contrasts))) for contrasts in contrasts_by_term.values()]
        return pd.DataFrame(tests, list(contrasts_by_term), ["F", "df_num", "dof", "p"])

    def _run_f_test(self, contrasts: FloatArray, null_values: FloatArray) -> tuple[float, int, float, float]:
        """Return the F statistic, its numerator and denominator degrees of freedom, and the p-value."""
        contrasts, null_values = drop_redundant_constraints(contrasts, null_values, self.method.metric)
        constraint_count, differences = len(contrasts), contrasts @ self.values - null_values
        scale, dof = self.method.compute_f_reference(contrasts)
        covariance = contrasts @ self.method.covariance @ contrasts.T
        if self._is_singular(contrasts, covariance):
            raise DataError(
                "The estimated covariance of the hypothesis is singular, so it has no test. One visit may be a copy "
                "of another, or a coefficient may depend on a single subject."
            )
        statistic = scale * differences @ np.linalg.solve(covariance, differences) / constraint_count
        return float(statistic), constraint_count, float(dof), float(special.fdtrc(constraint_count, dof, statistic))

    def _is_singular(self, contrasts: FloatArray, covariance: FloatArray) -> bool:
        """Compare `covariance` with the method's metric, so that collinear predictors do not make it seem singular."""
        metric = self.method.metric
        try:
            ratios = np.linalg.eigvals(np.linalg.solve(contrasts @ metric @ contrasts.T, covariance)).real
        except np.linalg.LinAlgError:
            return True
        typical_ratio = np.median(self.method.covariance.diagonal() / metric.diagonal())
        return bool(ratios.min() <= SINGULARITY_TOLERANCE * typical_ratio)


class EstimatesMixin(ABC):
    """The public tests and intervals of a result that has `Estimates`."""

    @property
    @abstractmethod
    def _estimates(self) -> Estimates: ...

    @abstractmethod
    def _build_term_contrasts(self, anova_type: int) -> dict[str, FloatArray]:
        """Return the contrasts that `anova` tests, by term."""

    @property
    def params(self) -> FloatSeries:
        """The estimated coefficients, indexed by name."""
        return self._estimates.to_series(self._reported_values, "estimate")

    @property
    def bse(self) -> FloatSeries:
        """The coefficients' standard errors."""
        return self._estimates.to_series(self._estimates.method.standard_errors, "se")

    @property
    def dof(self) -> FloatSeries:
        """The degrees of freedom of the coefficients' t tests."""
        return self._estimates.to_series(self._estimates.method.coefficient_dof, "dof")

    @property
    def tvalues(self) -> FloatSeries:
        """The coefficients' t statistics."""
        return (self.params / self.bse).rename("t")

    @property
    def pvalues(self) -> FloatSeries:
        """The coefficients' two-sided p-values."""
        return self._build_coefficient_table(0.95)["p"]

    def cov_params(self) -> pd.DataFrame:
        """Return the estimated covariance matrix of the coefficients.

        Returns
        -------
        pandas.DataFrame
            A square matrix, with the coefficients' names as its index and columns.
        """
        index = self._estimates.index
        return pd.DataFrame(self._estimates.method.covariance, index, index, copy=True)

    def conf_int(self, level: float | None = None, *, alpha: float | None = None) -> pd.DataFrame:
        """Return confidence intervals for the coefficients, from the t distribution.

        Parameters
        ----------
        level : float, optional
            The confidence level. The default is 0.95.
        alpha : float, optional
            One minus the confidence level. Pass at most one of `level` and `alpha`.

        Returns
        -------
        pandas.DataFrame
            A row per coefficient, with the columns `lower` and `upper`.
        """
        return self._build_coefficient_table(resolve_confidence_level(level, alpha))[["lower", "upper"]]

    def test(self, hypothesis: str | Sequence[str] | ArrayLike, level: float = 0.95) -> TestResult:
        """Test linear constraints on the coefficients, individually and jointly.

        Parameters
        ----------
        hypothesis : str, sequence of str, array_like, pandas.Series or pandas.DataFrame
            Equations such as `"age = 0, years + sex[T.m]:years = 0.1"`, a list of such equations, or a matrix L with a
            column per coefficient, for L beta = 0. A Series or DataFrame is matched to the coefficients by name.
        level : float, default 0.95
            The confidence level, at least 0.5 and below 1.

        Returns
        -------
        TestResult
            The joint F test, and a t test and an interval for each constraint.

        Raises
        ------
        ModelError
            If the constraints are not linear in the coefficients, or contradict each other.

        Examples
        --------
        >>> import longcop as lc
        >>> fit = lc.MixedModel("albumin ~ years + sex + (1 | id)").fit(lc.datasets.pbcseq())
        >>> result = fit.test("years = 0, sex[T.m] = 0")
        >>> result.df_num, result.pvalue < 0.001
        (2, True)
        """
        return self._estimates.test_hypothesis(parse_hypothesis(hypothesis, self._estimates.names), level)

    def anova(self, type: Literal[2, 3] = 2) -> pd.DataFrame:
        """Return an F test of each term of the formula.

        Parameters
        ----------
        type : {2, 3}, default 2
            Type 2 adjusts a term for all others, except the interactions that contain it. Type 3 adjusts it for all
            others, with factor levels weighted equally and covariates at 0.

        Returns
        -------
        pandas.DataFrame
            A row per term, with the columns `F`, `df_num`, `dof` and `p`.
        """
        if type not in (2, 3):
            raise ModelError(f"type must be 2 or 3, not {type!r}.")
        return self._estimates.test_terms(self._build_term_contrasts(type))

    @property
    def _reported_values(self) -> FloatArray:
        """The estimates that tables report. A subclass can override this to mask some."""
        return self._estimates.values

    def _build_coefficient_table(self, confidence_level: float) -> pd.DataFrame:
        return self._estimates.build_table(confidence_level, self._reported_values)
