"""The smooth function of time, as a B-spline."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from longcop._base.aliases import FloatArray
from longcop._base.exceptions import DataError
from longcop._base.specification import Specification
from longcop._base.validation import validate_integer, validate_knots
from longcop._native import core

MAX_DEGREE = 5
MAX_KNOTS = 100
TIME_TOLERANCE = 1e-11
"""Times are considered equal if they differ by at most this fraction of the largest absolute time."""
MIN_TIMES_PER_FUNCTION = 5
"""With fewer distinct times per basis function than this, the knots are quantiles of the distinct times."""


@dataclass(frozen=True)
class Spline(Specification):
    """A piecewise polynomial in time, for the `trend` of a `MedianModel`.

    Parameters
    ----------
    degree : int, default 3
        The degree of each piece, from 1 to 5.
    knots : int or sequence of float, default 5
        The number of interior knots, from 0 to 100, which are placed at quantiles of the times; or their positions,
        strictly inside the range of the times. If there are too few distinct times, a number of knots is reduced, and
        then the degree.

    Examples
    --------
    >>> import longcop as lc
    >>> model = lc.MedianModel("y ~ x", subject="id", time="t", trend=lc.Spline(degree=2, knots=[1.5, 3.0]))
    >>> model.trend.degree
    2
    """

    degree: int = 3
    knots: int | Sequence[float] = 5

    def __post_init__(self) -> None:
        vars(self).update(
            degree=validate_integer("degree", self.degree, 1, MAX_DEGREE),
            knots=validate_knots(self.knots, 0, MAX_KNOTS),
        )


@dataclass(frozen=True, eq=False)
class SplineBasis:
    """The B-spline basis for one data set. Its functions sum to 1, and are extrapolated linearly beyond `edges`."""

    degree: int
    edges: FloatArray
    """The first time, the knots, and the last time."""

    @classmethod
    def from_spline(cls, spline: Spline, times: FloatArray) -> SplineBasis:
        """Return the basis of `spline` for `times`, which must be sorted."""
        distinct_times = times[
            np.concatenate([[True], times[1:] - times[:-1] > TIME_TOLERANCE * max(-times[0], times[-1])])
        ]
        degree = min(spline.degree, len(distinct_times) - 1)
        if isinstance(spline.knots, int):
            knot_count = min(spline.knots, len(distinct_times) - degree - 1)
            # Quantiles of heavily tied times could coincide, or leave too few distinct times to identify a piece.
            sample = (
                distinct_times if len(distinct_times) < MIN_TIMES_PER_FUNCTION * (knot_count + degree + 1) else times
            )
            indices, remainders = np.divmod(np.arange(1, knot_count + 1) * (len(sample) - 1), knot_count + 1)
            quantiles = sample[indices] + (sample[indices + 1] - sample[indices]) * remainders / (knot_count + 1)
            knots = np.array(sorted({*quantiles.tolist()} - {times[0], times[-1]}))
        else:
            knots = np.array(spline.knots)
            if len(knots) and not times[0] < knots[0] <= knots[-1] < times[-1]:
                raise DataError(
                    f"The trend's knots must lie inside the times, which run from {times[0]:g} to {times[-1]:g}."
                )
        return cls(degree, np.concatenate([times[:1], knots, times[-1:]]))

    @property
    def size(self) -> int:
        """The number of basis functions."""
        return len(self.edges) + self.degree - 1

    @property
    def spline(self) -> Spline | None:
        return Spline(self.degree, self.edges[1:-1].tolist()) if self.degree else None

    def append_to_columns(self, columns: FloatArray, times: FloatArray) -> FloatArray:
        """Return a matrix of `columns` followed by the basis functions evaluated at `times`."""
        values = np.empty((len(times), columns.shape[1] + self.size), order="F")
        values[:, : columns.shape[1]] = columns
        if len(times):
            core.fill_spline_basis(self.degree, self.edges, times, values[:, columns.shape[1] :])
        return values
