"""Covariance structures for the errors within a subject. `MixedModel(serial=...)` takes an instance or its name."""

import datetime
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas as pd

from longcop._base.aliases import FloatArray
from longcop._base.core_types import StructureOptions
from longcop._base.exceptions import DataError, ModelError, RowError
from longcop._base.specification import Specification, construct_from_arguments
from longcop._base.validation import check_choice, to_float_array, validate_knots, validate_positive, validate_real
from longcop._native import core

__all__ = [
    "AR1",
    "IOU",
    "Brownian",
    "CompoundSymmetry",
    "Convolution",
    "Exponential",
    "Independent",
    "Matern32",
    "Structure",
    "Toeplitz",
    "Unstructured",
]

type Origin = float | datetime.date

MAX_KNOTS = 10_000
MAX_TIMES = 10_000

_STRUCTURES_BY_NAME: dict[str, type[Structure]] = {}


@dataclass(frozen=True)
class Structure(Specification):
    """The base class of the within-subject covariance structures."""

    name: ClassVar[str]
    """The structure's name in `serial=`."""
    has_nugget: ClassVar[bool] = False
    """Whether a model with this structure has a nugget by default."""
    is_stationary: ClassVar[bool] = True
    """Whether the covariance depends on the lag alone."""
    shape: ClassVar[str | None] = None
    """The parameter that is unidentified if the process variance is 0. A constructor argument of that name fixes it."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            _STRUCTURES_BY_NAME.setdefault(cls.name, cls)

    def _get_tag(self) -> dict[str, str]:
        return {"name": self.name}

    def _to_core_options(self) -> StructureOptions:
        return {name: value for name, value in vars(self).items() if value is not None}


class Independent(Structure):
    """Uncorrelated errors. This is the default."""

    name = "independent"


class CompoundSymmetry(Structure):
    """Compound symmetry: one correlation, `rho`, between any two rows of a subject. It may be negative."""

    name = "cs"


class AR1(Structure):
    """First-order autoregression: the correlation is `rho ** lag`, for integer lags."""

    name = "ar1"


class Toeplitz(Structure):
    """A Toeplitz structure: a separate correlation for each integer lag."""

    name = "toeplitz"


class Exponential(Structure):
    """Exponential decay in continuous time: the correlation is `exp(-lag / range)`."""

    name = "exponential"


class Matern32(Structure):
    """The Matérn 3/2 structure, whose paths are differentiable.

    The correlation is `(1 + s) * exp(-s)`, where `s = sqrt(3) * lag / range`, for any real lag.
    """

    name = "matern32"
    has_nugget = True
    shape = "range"


class Unstructured(Structure):
    """An unstructured covariance: a variance for each distinct time, and a correlation for each pair of times."""

    name = "unstructured"
    is_stationary = False


class _Process(Structure):
    """The base class of the latent processes, which are observed with measurement error."""

    has_nugget = True
    is_stationary = False

    def covariance(self, times: ArrayLike, sigma2: float = 1.0) -> FloatArray:
        """Compute the covariance matrix of the process, without measurement error.

        Parameters
        ----------
        times : array_like of shape (n,)
            From 1 to 10,000 finite numeric times.
        sigma2 : float, default 1
            The positive scale of the process, by which the matrix is multiplied.

        Returns
        -------
        numpy.ndarray of shape (n, n)
            The covariance of the process at each pair of times.

        Raises
        ------
        ModelError
            If the process has an `alpha` or `width` that is None, or if `origin` is a date.
        DataError
            If a time is not finite or precedes `origin`.
        """
        points = _validate_times(times)
        if isinstance(self._to_core_options().get("origin"), datetime.date):
            raise ModelError("covariance() takes numeric times, so origin must be a number too.")
        try:
            return validate_positive("sigma2", sigma2) * core.compute_specified_covariance(
                self.name, self._to_core_options(), points
            )
        except RowError as error:
            raise DataError(error.message) from None


@dataclass(frozen=True, kw_only=True)
class Brownian(_Process):
    """Brownian motion, with covariance `sigma2 * min(s, t)` for times s and t measured from `origin`.

    Parameters
    ----------
    origin : float or datetime.date, default 0
        The time at which the process equals 0. It must be a date if the model's times are dates.

    Examples
    --------
    >>> from longcop.serial import Brownian
    >>> Brownian().covariance([1, 2], sigma2=3).round(6).tolist()
    [[3.0, 3.0], [3.0, 6.0]]
    """

    name = "brownian"
    origin: Origin = 0.0

    def __post_init__(self) -> None:
        vars(self).update(origin=_validate_origin(self.origin))


@dataclass(frozen=True, kw_only=True)
class IOU(_Process):
    """The integrated Ornstein-Uhlenbeck process, whose derivative has the autocorrelation `exp(-alpha * lag)`.

    Parameters
    ----------
    alpha : float, optional
        A fixed positive decay rate. By default it is estimated.
    origin : float or datetime.date, default 0
        The time at which the process equals 0. It must be a date if the model's times are dates.
    """

    name = "iou"
    shape = "alpha"
    alpha: float | None = None
    origin: Origin = 0.0

    def __post_init__(self) -> None:
        alpha = None if self.alpha is None else validate_positive("alpha", self.alpha)
        vars(self).update(alpha=alpha, origin=_validate_origin(self.origin))


@dataclass(frozen=True)
class Convolution(_Process):
    """A kernel convolution of independent normal variables of variance `sigma2`, one at each knot.

    Parameters
    ----------
    kernel : {"gaussian", "exponential", "spherical", "biweight", "iou"}, default "gaussian"
        The smoothing kernel.
    knots : int or sequence of float, default 5
        The knot count, from 1 to 10,000, or the distinct knot positions. A count is spaced evenly over an extension of
        the range of the data's times; see `knot_positions`.
    width : float, optional
        A fixed kernel width, in units of time. By default it is estimated. For the IOU kernel it is `1 / alpha`.
    origin : float or datetime.date, optional
        The origin of the IOU kernel, by default 0; see `IOU`. The other kernels take no origin.
    """

    name = "convolution"
    shape = "width"
    kernel: Literal["gaussian", "exponential", "spherical", "biweight", "iou"] = "gaussian"
    knots: int | Sequence[float] = 5
    width: float | None = None
    origin: Origin | None = None

    def __post_init__(self) -> None:
        core.check_kernel({"kernel": str(self.kernel)})
        if self.kernel != "iou" and self.origin is not None:
            raise ModelError(f"Only the IOU kernel has an origin; the {self.kernel} kernel takes none.")
        vars(self).update(
            knots=validate_knots(self.knots, 1, MAX_KNOTS),
            width=None if self.width is None else validate_positive("width", self.width),
            origin=_validate_origin(0.0 if self.origin is None else self.origin) if self.kernel == "iou" else None,
        )

    def knot_positions(self, times: ArrayLike) -> FloatArray:
        """Compute the knot positions that a fit would use for data with the given times.

        Parameters
        ----------
        times : array_like of shape (n,)
            Finite numeric times. Only their minimum and maximum are used.

        Returns
        -------
        numpy.ndarray
            The positions in ascending order.
        """
        points = _validate_times(times, max_count=math.inf)
        return np.array(core.compute_knot_positions(self._to_core_options(), points.min(), points.max()))

    def covariogram(self, lags: ArrayLike) -> FloatArray:
        """Compute the correlation function in the limit of dense knots.

        Parameters
        ----------
        lags : array_like
            Time differences. If `width` is None, they are in units of the kernel width.

        Returns
        -------
        numpy.ndarray
            The correlations, with the shape of `lags`.

        Raises
        ------
        ModelError
            If `kernel` is `"iou"`, which is not stationary.
        """
        values = to_float_array("lags", lags)
        if np.isnan(values).any():
            raise DataError("lags must not be missing.")
        distances = values.ravel() / (self.width or 1)
        return core.compute_covariogram({"kernel": self.kernel}, distances).reshape(values.shape)


def _validate_origin(origin: object) -> Origin:
    if isinstance(origin, datetime.date) and origin == origin:  # pandas.NaT is unequal to itself.
        return origin
    if not isinstance(origin, Real) or not math.isfinite(validate_real("origin", origin)):
        raise ModelError(f"origin must be a finite number, or a date such as a pandas Timestamp, not {origin!r}.")
    return float(origin)


def _validate_times(times: ArrayLike, max_count: float = MAX_TIMES) -> FloatArray:
    points = to_float_array("times", times)
    if points.ndim != 1 or len(points) == 0 or not np.isfinite(points).all():
        raise DataError("times must be a list of finite numbers.")
    if len(points) > max_count:
        raise DataError(f"There are {len(points):,} times; the limit for a covariance matrix is {max_count:,}.")
    return points


def resolve_structure(serial: Structure | str | None) -> Structure:
    """Return the structure for a `serial=` argument, which is an instance, a name or None."""
    if isinstance(serial, Structure) and hasattr(serial, "name"):
        return serial
    if serial is None:
        return Independent()
    check_choice("serial", serial, _STRUCTURES_BY_NAME)
    return _STRUCTURES_BY_NAME[str(serial)]()


def decode_structure(value: Mapping[str, Any]) -> Structure:
    """Return the structure that a JSON object specifies."""
    arguments = dict(value)
    structure = resolve_structure(str(arguments.pop("name", "")))
    if isinstance(origin := arguments.get("origin"), str):
        try:
            timestamp = datetime.datetime.fromisoformat(origin)
        except ValueError:
            raise ModelError(f"origin must be a number, or a date such as '2024-01-31', not {origin!r}.") from None
        arguments["origin"] = pd.Timestamp(timestamp) if len(origin) > len("2024-01-31") else timestamp.date()
    return construct_from_arguments(type(structure), f"serial {structure.name!r}", arguments)
