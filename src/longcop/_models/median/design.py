"""Construction of the core's sampling design from sorted arrays, with checks that the response is continuous."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from longcop._base.aliases import FloatArray, IndexArray
from longcop._base.core_types import CoreMedianSpecification
from longcop._base.exceptions import DataError, ModelError, RowError
from longcop._base.messages import Option
from longcop._base.validation import check_choice, validate_bool, validate_positive
from longcop._native import core
from longcop.priors import DirichletProcess, Prior

CORRELATIONS = ("exponential", "cs", "ar1", "independent")
MIN_DISTINCT_VALUES = 6
MIN_ROWS = 10
MAX_GROUPS = 20
MAX_SAMPLED_COLUMNS = 200
MAX_ROWS = 2_000_000
MIN_RELATIVE_RESOLUTION = 1e-4
"""A rounding step below this fraction of the interquartile range cannot distort the errors' shape, and is ignored."""
MIN_POINT_MASS_COUNT = 8
POINT_MASS_ROW_DIVISOR = 25
"""A point mass occurs in at least one row in this many."""
POINT_MASS_RATIO = 5
"""A point mass is more than this many times as frequent as the third most frequent value."""


def validate_error_settings(
    errors: str, nugget: bool, exact: bool, outliers: bool | None, resolution: float | Literal["auto"]
) -> dict[str, Any]:
    """Validate the arguments of a median model that describe its errors, and return them with defaults resolved."""
    check_choice("errors", errors, ("dp", "laplace"))
    exact = validate_bool("exact", exact)
    outliers = errors == "dp" and not exact if outliers is None else validate_bool("outliers", outliers)
    if exact and outliers:
        raise ModelError(
            t"The exact model has no outlying subjects. Omit either {Option('exact')} or {Option('outliers')}."
        )
    step = resolution if resolution in ("auto", 0) else validate_positive("resolution", resolution)
    return {
        "errors": errors,
        "nugget": validate_bool("nugget", nugget),
        "exact": exact,
        "outliers": outliers,
        "resolution": step,
    }


def resolve_error_process(errors: str, exact: bool, specified_prior: Prior | None) -> DirichletProcess:
    """Return `specified_prior` with defaults for its missing settings.

    Laplace errors are represented by a process with the exponential base measure, whose prior mean is their density.
    """
    if specified_prior is not None and not (isinstance(specified_prior, DirichletProcess) and errors == "dp"):
        raise ModelError(t"The prior for 'errors' is a DirichletProcess, and only {Option('errors', 'dp')} takes one.")
    if errors == "laplace":
        return DirichletProcess(guess="exponential")
    process = specified_prior or DirichletProcess()
    base_measure = process.guess or ("exponential" if exact else "heavy")
    return DirichletProcess(process.alpha or (1 if exact else 8), process.size or (20 if exact else 8), base_measure)


def to_core_priors(
    priors: dict[str, Prior], coefficient_names: list[str], trend_names: list[str]
) -> dict[str, core.Prior]:
    """Convert `priors` for the core, expanding the keys "coefficients" and "trend" and omitting "errors"."""
    expanded = {name: prior for name, prior in priors.items() if name != "errors"}
    for key, names in (("coefficients", coefficient_names), ("trend", trend_names)):
        if names and key in expanded and key not in coefficient_names:
            expanded = dict.fromkeys(names, expanded.pop(key)) | expanded
    return {name: prior._to_core() for name, prior in expanded.items()}


@dataclass(frozen=True, eq=False)
class ErrorGroups:
    """A partition of the subjects into groups that have separate error distributions."""

    by: str | None
    levels: Sequence[Any]
    codes: IndexArray
    """The index in `levels` of each row's group."""
    offsets: IndexArray
    """The index of each subject's first row, followed by the number of rows."""

    def __post_init__(self) -> None:
        if (is_changed := self.codes != np.repeat(self.subject_codes, np.diff(self.offsets))).any():
            reason = t"{Option('by', self.by)} changes within this subject, but must be constant for each subject."
            raise RowError(reason, int(is_changed.argmax()))
        if len(self.levels) > MAX_GROUPS:
            raise DataError(t"{Option('by', self.by)} has {len(self.levels):,} levels; the limit is {MAX_GROUPS}.")

    @property
    def subject_codes(self) -> IndexArray:
        return self.codes[self.offsets[:-1]]


@dataclass(frozen=True, eq=False)
class RoundedResponse:
    """A response that may be a transform of a rounded column."""

    name: str
    values: FloatArray
    recorded: FloatArray
    """The column that `values` is a transform of, or `values` itself if there is no single such column."""
    specified_resolution: float | Literal["auto"]
    offset: FloatArray | float = 0.0

    @cached_property
    def resolution(self) -> float:
        """The step to which `recorded` was rounded, or 0 for none."""
        if self.specified_resolution != "auto":
            return float(self.specified_resolution)
        step = core.detect_resolution(self.recorded)
        iqr = np.ptp(np.quantile(self.recorded, [0.25, 0.75]))
        return step if step > MIN_RELATIVE_RESOLUTION * iqr else 0.0

    def compute_bounds(self) -> tuple[FloatArray, FloatArray]:
        """Return the rounding bounds of each value minus its offset, by interpolating the response's transform."""
        if not (step := self.resolution):
            return np.empty(0), np.empty(0)
        values, first_indices = np.unique(self.recorded, return_index=True)
        transformed = self.values[first_indices]
        derivatives = np.diff(transformed) / np.diff(values)
        values = np.concatenate([values[:1] - step, values, values[-1:] + step])
        transformed = np.concatenate(
            [transformed[:1] - step * derivatives[0], transformed, transformed[-1:] + step * derivatives[-1]]
        )
        bounds = [np.interp(self.recorded + sign * step / 2, values, transformed) for sign in (-1, 1)]
        return np.minimum(*bounds) - self.offset, np.maximum(*bounds) - self.offset

    def check_continuous(self, groups: ErrorGroups) -> None:
        """Raise `DataError` if any of `groups` has too few rows or too many ties, or if there is a point mass."""
        for group_index, level in enumerate(groups.levels):
            group_values = self.values[groups.codes == group_index]
            values, counts = np.unique(group_values, return_counts=True)
            group_clause = f" where {groups.by} is {level!r}" if groups.by else ""
            if len(group_values) < MIN_ROWS:
                raise DataError(
                    f"There are only {len(group_values)} rows{group_clause}; an error distribution needs {MIN_ROWS}."
                )
            if len(values) < MIN_DISTINCT_VALUES or counts.max() > len(group_values) / 2:
                problem = (
                    f"only {len(values)} distinct values"
                    if len(values) < MIN_DISTINCT_VALUES
                    else f"the value {values[counts.argmax()]:g} in most rows"
                )
                raise DataError(
                    f"The response {self.name} has {problem}{group_clause}, so it has no continuous error distribution "
                    "to estimate. Use a model for ordinal or count data, or fit."
                )
        self._check_no_point_mass()

    def _check_no_point_mass(self) -> None:
        """Raise `DataError` if one value is far more frequent than the others, which would bias the median toward it.

        Rounding, in contrast, gives many values similar frequencies.
        """
        values, counts = np.unique(self.recorded, return_counts=True)
        *_, third_count, _, max_count = np.sort(counts)
        threshold = max(MIN_POINT_MASS_COUNT, len(self.recorded) / POINT_MASS_ROW_DIVISOR)
        if (
            self.specified_resolution == "auto"
            and max_count >= threshold
            and max_count > POINT_MASS_RATIO * third_count
        ):
            raise DataError(
                t"The response is {values[counts.argmax()]:g} in {max_count:,} rows, far more than rounding explains, "
                t"and no continuous error distribution fits such a point mass. If it is a detection limit, use fit, "
                t"which is valid if the median is beyond the limit. If those rows are the baselines of a change, drop "
                t"them. If it is rounding, give {Option('resolution')}."
            )


def build_sampling_design(
    response: RoundedResponse,
    x: tuple[list[str], FloatArray],
    scale: tuple[list[str], FloatArray],
    time: FloatArray,
    groups: ErrorGroups,
    correlations: list[str],
    process: DirichletProcess,
    settings: dict[str, Any],
) -> core.MedianDesign:
    """Validate the data and return the core's design for sampling.

    `x` and `scale` are pairs of column names and a matrix. `settings` has the keys of `validate_error_settings`.
    """
    if len(time) > MAX_ROWS or len(x[0]) > MAX_SAMPLED_COLUMNS:
        raise DataError(
            f"Sampling takes up to {MAX_ROWS:,} rows and {MAX_SAMPLED_COLUMNS} coefficients. Use fit for more."
        )
    response.check_continuous(groups)
    specification: CoreMedianSpecification = {
        "correlations": correlations,
        "suffixes": [f"[{level}]" if groups.by else "" for level in groups.levels],
        "nugget": settings["nugget"],
        "names": [*x[0], response.name],
        "scale_names": [f"scale[{name}]" for name in scale[0]],
        "exact": settings["exact"],
        "outliers": settings["outliers"],
        "size": process.size or 1,
        "alpha": process.alpha or 1,
        "has_heavy_tails": process.guess == "heavy",
    }
    lower, upper = response.compute_bounds()
    return core.MedianDesign(
        response.values - response.offset,
        lower,
        upper,
        x[1],
        scale[1],
        time,
        groups.offsets,
        groups.subject_codes,
        specification,
    )
