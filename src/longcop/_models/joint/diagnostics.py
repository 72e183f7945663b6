"""Goodness-of-fit diagnostics for the copula and the margins."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from longcop._base.aliases import FloatArray, IndexArray
from longcop._base.exceptions import DataError
from longcop._base.seeds import Seed, make_rng
from longcop._base.summary import format_label
from longcop._base.validation import validate_integer
from longcop._data.frame import Column, Labels
from longcop._models.joint.copula_fit import CopulaFit
from longcop._native import core

MIN_SUBJECTS = 10
MAX_CLUSTERS = 1000
"""Subjects are merged into at most this many clusters, which bounds the cost of a replicate."""
MIN_REPLICATES, MAX_REPLICATES = 19, 1_000_000
REPLICATE_BATCH_SIZE = 1000
MAX_KS_DISTANCE = 0.05
"""The largest Kolmogorov-Smirnov distance of the scores from the standard normal that gets no note."""
MAX_GROUP_DISCREPANCY = 0.25
"""The largest difference between a group's mean and standard deviation and the overall ones that gets no note."""
CRITICAL_Z = 3.5
"""A group's discrepancy must also exceed this many standard errors to get a note."""
BIN_COUNT = 5


@dataclass(frozen=True, repr=False)
class GoodnessOfFit:
    """The result of `CopulaResult.gof`.

    Attributes
    ----------
    statistic : float
        The mean square of the standardised moments, which is near 1 if the model holds.
    pvalue : float
        The Monte Carlo p-value. A small value is evidence against the model.
    replicates : int
        The number of replicates that `pvalue` is based on.
    """

    statistic: float
    pvalue: float
    replicates: int

    def __repr__(self) -> str:
        return f"Goodness of fit: {self.statistic:.4g}, p = {self.pvalue:.3g} from {self.replicates:,} replicates"


def compute_goodness_of_fit(fit: CopulaFit, replicates: int, seed: Seed) -> GoodnessOfFit:
    """Test the copula's fit by a sign-flip randomisation test.

    Subjects are independent, so flipping the signs of their contributions simulates the statistic's null distribution.
    """
    replicate_count = validate_integer("The number of replicates", replicates, MIN_REPLICATES, MAX_REPLICATES)
    rng = make_rng(seed)
    if (subject_count := fit.stage.data.n_subjects) < MIN_SUBJECTS:
        raise DataError(f"A test of fit needs {MIN_SUBJECTS} subjects, and there are {subject_count}.")
    if fit.is_perfect.any():
        raise DataError("There is no test of fit where the outcomes' residuals are almost perfectly dependent.")
    contributions = fit.stage.joint.compute_gof_moments(fit.copula_spec.fitter, fit.estimate, fit.stage.threads)
    contributions /= np.linalg.norm(contributions, axis=0)
    statistic = float(np.square(contributions.sum(axis=0)).mean())
    contributions = np.add.reduceat(
        contributions - contributions.mean(axis=0),
        np.linspace(0, subject_count, min(subject_count, MAX_CLUSTERS), endpoint=False).astype(np.intp),
    )
    exceedance_count = 0
    for batch_start in range(0, replicate_count, REPLICATE_BATCH_SIZE):
        signs = (
            2.0
            * rng.integers(
                2, size=(min(REPLICATE_BATCH_SIZE, replicate_count - batch_start), len(contributions)), dtype=np.int8
            )
            - 1
        )
        exceedance_count += int(np.count_nonzero(np.square(signs @ contributions).mean(axis=1) >= statistic))
    return GoodnessOfFit(statistic, (1 + exceedance_count) / (1 + replicate_count), replicate_count)


def measure_normality(scores: FloatArray) -> dict[str, float]:
    """Return the moments of `scores`, their most extreme value, and their Kolmogorov-Smirnov distance from N(0, 1)."""
    z, score_count = np.sort(scores), len(scores)
    standardized = (z - z.mean()) / z.std()
    squares = standardized**2
    return {
        "mean": z.mean(),
        "sd": z.std(),
        "skewness": np.mean(squares * standardized),
        "kurtosis": np.mean(squares**2) - 3,
        "extreme": max(z[0], z[-1], key=abs),
        "distance": np.abs(special.ndtr(z) - (np.arange(score_count) + 0.5) / score_count).max() + 0.5 / score_count,
    }


def build_score_table(fit: CopulaFit) -> pd.DataFrame:
    return pd.DataFrame(map(measure_normality, fit.stage.joint.get_normal_scores()), fit.stage.responses)


def list_margin_notes(fit: CopulaFit, table: pd.DataFrame) -> list[str]:
    """Return a note for each departure of the scores from N(0, 1), overall or within a group of pairs.

    `table` is the result of `build_score_table`. The thresholds use the number of subjects as the sample size, so they
    remain valid if a subject's scores are perfectly correlated.
    """
    data, notes = fit.stage.data, []
    for name in table.index[table["distance"] > max(MAX_KS_DISTANCE, 1 / math.sqrt(data.n_subjects))]:
        notes.append(
            f"The scores of {name} are far from standard normal, which distorts theta and the choice of family. "
            "Transform it, or revise its margin."
        )
    # A wrong mean or variance of the scores at some values of a predictor biases theta at those values.
    scores, subjects = fit.stage.joint.get_normal_scores(), data.subjects
    for name, column in data.columns.items():
        groups, levels = _assign_groups(column), column.labels.levels
        pair_counts = np.bincount(groups)
        subject_counts = core.count_subjects_by_group(subjects, groups, int(groups.max()) + 1)
        for response, margin_scores in zip(fit.stage.responses, scores, strict=True):
            mean = np.bincount(groups, margin_scores) / pair_counts
            sd = np.sqrt(np.bincount(groups, (margin_scores - mean[groups]) ** 2) / pair_counts)
            discrepancy = np.hypot(mean - margin_scores.mean(), math.sqrt(2) * (sd - margin_scores.std()))
            threshold_ratios = discrepancy / np.maximum(MAX_GROUP_DISCREPANCY, CRITICAL_Z / np.sqrt(subject_counts))
            if threshold_ratios[worst_group := threshold_ratios.argmax()] > 1:
                group_codes = column.labels.codes[groups == worst_group]
                bounds = group_codes.min(), group_codes.max()
                range_label = " to ".join(dict.fromkeys(format_label(levels[int(code)], 4) for code in bounds))
                notes.append(
                    f"The scores of {response} have mean {mean[worst_group]:.2f} and sd {sd[worst_group]:.2f} where "
                    f"{name} is {range_label}, which distorts theta there. The margin does not fit, or dropout depends "
                    "on the outcome."
                )
    return notes


def _assign_groups(column: Column) -> IndexArray:
    """Return each row's level code or, for a numeric `column` with many values, the index of its quantile bin."""
    codes = column.labels.codes
    if not column.is_numeric or len(column.labels.levels) <= 2 * BIN_COUNT:
        return codes
    return Labels.from_values(np.searchsorted(np.quantile(codes, np.arange(1, BIN_COUNT) / BIN_COUNT), codes)).codes
