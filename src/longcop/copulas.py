"""Bivariate copulas, with the interface of frozen `scipy.stats` distributions.

Arguments broadcast against each other and against `theta`, which may be an array. A coordinate that is NaN or outside
[0, 1] raises a `DataError`, and an invalid parameter raises a `ModelError`. Results do not depend on `threads`.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from longcop._base.aliases import FloatArray
from longcop._base.exceptions import DataError, ModelError
from longcop._base.seeds import Seed, draw_core_seed
from longcop._base.threads import resolve_thread_count
from longcop._base.validation import to_float_array, validate_real
from longcop._native import core

__all__ = ["Clayton", "Copula", "Frank", "Gaussian", "Gumbel", "Joe", "StudentT"]

FAMILIES: dict[str, type[Copula]] = {}
ROTATIONS = (0, 90, 180, 270)

# A core copula caches its lookup tables, so copulas with the same family, rotation and df share one.
_get_core_copula = lru_cache(maxsize=32)(core.Copula)


def validate_rotation(value: object) -> int:
    if value not in ROTATIONS:
        raise ModelError(f"rotation must be 0, 90, 180 or 270, not {value!r}.")
    return int(validate_real("rotation", value))


def _flatten_to_shape(values: FloatArray, shape: tuple[int, ...]) -> FloatArray:
    """Broadcast `values` to `shape` and flatten it. A single value is not broadcast, since the core repeats it."""
    return values.ravel() if values.size == 1 or values.shape == shape else np.broadcast_to(values, shape).ravel()


def make_fitter(family: str, rotation: int, df: float | None) -> core.Fitter:
    """Validate `rotation` and `df`, and return the core's maximum-likelihood fitter for `family`."""
    return core.Fitter(family, validate_rotation(rotation), None if df is None else validate_real("df", df))


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Copula:
    """The base class of the copula families. Construct a subclass, such as `Gumbel`.

    Parameters
    ----------
    theta : array_like
        The dependence parameter, whose range depends on the family.
    rotation : {0, 90, 180, 270}, default 0
        The rotation in degrees. Only `Clayton`, `Gumbel` and `Joe` can be rotated.
    df : float, optional
        The degrees of freedom, for `StudentT` only.
    """

    name: ClassVar[str]
    """The family's name in `CopulaModel(copula=...)`."""
    rotations: ClassVar[tuple[int, ...]] = (0,)
    """The rotations, in degrees, that the family supports."""
    is_candidate: ClassVar[bool] = True
    """Whether `copula="auto"` tries the family."""
    theta: float | FloatArray
    """The dependence parameter."""
    rotation: int
    """90 gives the density c(1 - u, v), 180 gives c(1 - u, 1 - v) and 270 gives c(u, 1 - v)."""
    df: float | None
    """The degrees of freedom of `StudentT`, and None for the other families."""

    def __init_subclass__(cls) -> None:
        FAMILIES.setdefault(cls.name, cls)

    def __init__(self, theta: ArrayLike, *, rotation: int = 0, df: float | None = None) -> None:
        values = to_float_array("theta", theta, ModelError).copy()
        values.flags.writeable = False
        vars(self).update(
            theta=values if values.ndim else values.item(),
            rotation=validate_rotation(rotation),
            df=None if df is None else validate_real("df", df),
        )
        self._core.check_theta(values.ravel())

    @classmethod
    def from_tau(cls, tau: ArrayLike, *, rotation: int = 0, df: float | None = None) -> Self:
        """Construct the copula of this family that has the given Kendall's tau.

        Parameters
        ----------
        tau : array_like
            Kendall's tau. For a family that can be rotated, its sign must agree with `rotation`.
        rotation : {0, 90, 180, 270}, default 0
            The rotation in degrees. Only `Clayton`, `Gumbel` and `Joe` can be rotated.
        df : float, optional
            The degrees of freedom, which `StudentT` requires and the other families reject.

        Returns
        -------
        Copula
            An instance of this class, whose `theta` has the shape of `tau`.

        Raises
        ------
        ModelError
            If the family cannot attain `tau` at this `rotation`.

        Examples
        --------
        >>> from longcop.copulas import Clayton
        >>> round(Clayton.from_tau(0.5).theta, 6)
        2.0
        """
        taus = to_float_array("tau", tau, ModelError)
        core_copula = _get_core_copula(
            cls.name, validate_rotation(rotation), None if df is None else validate_real("df", df)
        )
        return cls._from_parameters(core_copula.theta_from_tau(taus.ravel()).reshape(taus.shape), rotation, df)

    @classmethod
    def fit(
        cls,
        u: ArrayLike,
        v: ArrayLike,
        *,
        rotation: int = 0,
        df: float | None = None,
        threads: int | None = None,
    ) -> Self:
        """Fit a copula of this family by maximum likelihood.

        The search covers Kendall's tau up to 0.9999 in magnitude, including independence.

        Parameters
        ----------
        u, v : array_like
            Paired observations of the same shape, strictly between 0 and 1.
        rotation : {0, 90, 180, 270}, default 0
            The rotation in degrees. Only `Clayton`, `Gumbel` and `Joe` can be rotated.
        df : float, optional
            Fixed degrees of freedom for `StudentT`. By default they are estimated, between 1 and 1,000.
        threads : int, optional
            The maximum thread count. The default is every available CPU.

        Returns
        -------
        Copula
            An instance of this class with the estimated parameters.

        Raises
        ------
        DataError
            If the shapes of `u` and `v` differ, or a value is not strictly between 0 and 1.

        Examples
        --------
        >>> from longcop.copulas import Gumbel
        >>> u, v = Gumbel(2).rvs(5000, random_state=1).T
        >>> print(f"{Gumbel.fit(u, v).theta:.1f}")
        2.0
        """
        u_values, v_values = to_float_array("u", u), to_float_array("v", v)
        if u_values.shape != v_values.shape:
            raise DataError(
                f"u and v must have the same shape, but their shapes are {u_values.shape} and {v_values.shape}."
            )
        estimate = make_fitter(cls.name, rotation, df).fit(
            u_values.ravel(), v_values.ravel(), resolve_thread_count(threads)
        )
        return cls._from_parameters(estimate["theta"][0], rotation, estimate["df"])

    @classmethod
    def _from_parameters(cls, theta: ArrayLike, rotation: int, df: float | None) -> Self:
        """Construct an instance without calling the subclass's constructor, whose signature depends on the family."""
        copula = cls.__new__(cls)
        Copula.__init__(copula, theta, rotation=rotation, df=df)
        return copula

    def logpdf(self, u: ArrayLike, v: ArrayLike, *, threads: int | None = None) -> float | FloatArray:
        """Evaluate the log-density.

        On an edge of the unit square the value is the limit, and at a corner the limit along the diagonal.

        Parameters
        ----------
        u, v : array_like
            Coordinates in [0, 1], which broadcast against each other and `theta`.
        threads : int, optional
            The maximum thread count. The default is every available CPU.

        Returns
        -------
        float or numpy.ndarray
            The log-density, with the broadcast shape.
        """
        return self._evaluate(core.Function.LOG_DENSITY, threads, u=u, v=v)

    def logpdf_scores(self, z1: ArrayLike, z2: ArrayLike, *, threads: int | None = None) -> float | FloatArray:
        """Evaluate the log-density at `u = Phi(z1)` and `v = Phi(z2)`, where `Phi` is the standard normal CDF.

        This remains accurate in the tails, where `u` and `v` would round to 0 or 1.

        Parameters
        ----------
        z1, z2 : array_like
            Normal scores up to 1e8 in magnitude, which broadcast against each other and `theta`.
        threads : int, optional
            The maximum thread count. The default is every available CPU.

        Returns
        -------
        float or numpy.ndarray
            The copula's log-density, with the broadcast shape.
        """
        return self._evaluate(core.Function.LOG_DENSITY, threads, z1=z1, z2=z2)

    def pdf(self, u: ArrayLike, v: ArrayLike, *, threads: int | None = None) -> float | FloatArray:
        """Evaluate the density.

        Parameters
        ----------
        u, v : array_like
            Coordinates in [0, 1], which broadcast against each other and `theta`.
        threads : int, optional
            The maximum thread count. The default is every available CPU.

        Returns
        -------
        float or numpy.ndarray
            The density, with the broadcast shape.
        """
        return self._evaluate(core.Function.DENSITY, threads, u=u, v=v)

    def cdf(self, u: ArrayLike, v: ArrayLike, *, threads: int | None = None) -> float | FloatArray:
        """Evaluate the distribution function, `P(U <= u, V <= v)`.

        Parameters
        ----------
        u, v : array_like
            Coordinates in [0, 1], which broadcast against each other and `theta`.
        threads : int, optional
            The maximum thread count. The default is every available CPU.

        Returns
        -------
        float or numpy.ndarray
            The probability, with the broadcast shape.
        """
        return self._evaluate(core.Function.CDF, threads, u=u, v=v)

    def hfunc(self, u: ArrayLike, v: ArrayLike, *, threads: int | None = None) -> float | FloatArray:
        """Evaluate the conditional distribution function, `P(V <= v | U = u)`.

        Parameters
        ----------
        u, v : array_like
            Coordinates in [0, 1], which broadcast against each other and `theta`.
        threads : int, optional
            The maximum thread count. The default is every available CPU.

        Returns
        -------
        float or numpy.ndarray
            The conditional probability, with the broadcast shape.
        """
        return self._evaluate(core.Function.HFUNC, threads, u=u, v=v)

    def hinv(self, u: ArrayLike, p: ArrayLike, *, threads: int | None = None) -> float | FloatArray:
        """Evaluate the conditional quantile function, which is the inverse of `hfunc` in `v`.

        Parameters
        ----------
        u : array_like
            The conditioning coordinate, in [0, 1].
        p : array_like
            The conditional probability, in [0, 1].
        threads : int, optional
            The maximum thread count. The default is every available CPU.

        Returns
        -------
        float or numpy.ndarray
            The `v` at which `hfunc(u, v)` equals `p`, with the broadcast shape.
        """
        return self._evaluate(core.Function.HINV, threads, u=u, p=p)

    def rvs(
        self,
        size: int | tuple[int, ...] | None = None,
        random_state: Seed = None,
        *,
        threads: int | None = None,
    ) -> FloatArray:
        """Draw random pairs from the copula.

        Parameters
        ----------
        size : int or tuple of int, optional
            The shape of the sample, to which `theta` must broadcast. The default is the shape of `theta`.
        random_state : int or numpy.random.Generator, optional
            The random seed or generator.
        threads : int, optional
            The maximum thread count. The default is every available CPU.

        Returns
        -------
        numpy.ndarray
            An array of shape `(*size, 2)`, with `u` and `v` along the last axis.
        """
        try:
            theta = np.asarray(self.theta)
            shape = theta.shape if size is None else np.broadcast_to(theta, size).shape
        except TypeError, ValueError:
            raise ModelError(f"size must be a count or a shape that theta broadcasts to, not {size!r}.") from None
        pairs = np.empty((2, *shape))
        u, v = pairs.reshape(2, -1)
        self._core.sample(
            _flatten_to_shape(theta, shape), draw_core_seed(random_state), resolve_thread_count(threads), u, v
        )
        return np.moveaxis(pairs, 0, -1)

    @property
    def tau(self) -> float | FloatArray:
        """Kendall's tau."""
        return self._compute_measure(core.Measure.TAU)

    @property
    def spearman(self) -> float | FloatArray:
        """Spearman's rho."""
        return self._compute_measure(core.Measure.SPEARMAN)

    @property
    def tail_lower(self) -> float | FloatArray:
        """The lower tail-dependence coefficient: the limit of `P(V <= t | U <= t)` as t tends to 0."""
        return self._compute_measure(core.Measure.TAIL_LOWER)

    @property
    def tail_upper(self) -> float | FloatArray:
        """The upper tail-dependence coefficient: the limit of `P(V > t | U > t)` as t tends to 1."""
        return self._compute_measure(core.Measure.TAIL_UPPER)

    @property
    def _core(self) -> core.Copula:
        return _get_core_copula(self.name, self.rotation, self.df)

    def _compute_measure(self, measure: core.Measure) -> float | FloatArray:
        values = self._core.compute_measure(measure, np.ravel(self.theta))
        return values.reshape(np.shape(self.theta)) if np.ndim(self.theta) else values.item()

    def _evaluate(self, function: core.Function, threads: int | None, **points: ArrayLike) -> float | FloatArray:
        arrays = [np.asarray(self.theta), *(to_float_array(name, values) for name, values in points.items())]
        try:
            shape = np.broadcast(*arrays).shape
        except ValueError:
            shapes = ", ".join(f"{name} {array.shape}" for name, array in zip(["theta", *points], arrays, strict=True))
            raise DataError(f"The shapes do not broadcast: {shapes}.") from None
        theta, u, v = (_flatten_to_shape(array, shape) for array in arrays)
        out = np.empty(shape)
        self._core.evaluate(function, theta, u, v, "z1" in points, resolve_thread_count(threads), out.reshape(-1))
        return out[()]

    def _get_comparison_key(self) -> tuple[Any, ...]:
        return self.name, self.rotation, self.df, np.shape(self.theta), *np.ravel(self.theta)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Copula) and self._get_comparison_key() == other._get_comparison_key()

    def __hash__(self) -> int:
        return hash(self._get_comparison_key())

    def __repr__(self) -> str:
        optional_arguments = "".join(
            f", {name}={value:g}" for name in ("df", "rotation") if (value := getattr(self, name))
        )
        return f"{type(self).__name__}(theta={self.theta!r}{optional_arguments})"


class Gaussian(Copula):
    """The Gaussian copula, which has no tail dependence.

    Parameters
    ----------
    theta : array_like
        The correlation, in (-1, 1).
    rotation : {0}, default 0
        The family cannot be rotated.
    df : None
        Must be None, since the family has no degrees of freedom.

    Examples
    --------
    >>> from longcop.copulas import Gaussian
    >>> print(f"{Gaussian(0.5).cdf(0.5, 0.5):.4f}")
    0.3333
    """

    name = "gaussian"


class StudentT(Copula):
    """Student's t copula, which has equal dependence in both tails.

    Parameters
    ----------
    theta : array_like
        The correlation parameter, in (-1, 1).
    df : float
        The degrees of freedom, from 0.1 to 1e9.
    """

    name = "t"

    def __init__(self, theta: ArrayLike, df: float) -> None:
        super().__init__(theta, df=df)


class Clayton(Copula):
    """The Clayton copula, which has lower tail dependence.

    Parameters
    ----------
    theta : array_like
        The dependence parameter, at least 0. The value 0 gives independence.
    rotation : {0, 90, 180, 270}, default 0
        The rotation in degrees. At 90 and 270, the dependence is negative.
    df : None
        Must be None, since the family has no degrees of freedom.
    """

    name = "clayton"
    rotations = ROTATIONS


class Frank(Copula):
    """The Frank copula, which has no tail dependence.

    Parameters
    ----------
    theta : array_like
        The dependence parameter, of either sign and up to 1e18 in magnitude. The value 0 gives independence.
    rotation : {0}, default 0
        The family cannot be rotated.
    df : None
        Must be None, since the family has no degrees of freedom.
    """

    name = "frank"


class Gumbel(Copula):
    """The Gumbel copula, which has upper tail dependence.

    Parameters
    ----------
    theta : array_like
        The dependence parameter, at least 1. The value 1 gives independence.
    rotation : {0, 90, 180, 270}, default 0
        The rotation in degrees. At 90 and 270, the dependence is negative.
    df : None
        Must be None, since the family has no degrees of freedom.

    Examples
    --------
    >>> from longcop.copulas import Gumbel
    >>> copula = Gumbel(2)
    >>> round(copula.tau, 3), round(copula.tail_upper, 3)
    (0.5, 0.586)
    """

    name = "gumbel"
    rotations = ROTATIONS


class Joe(Copula):
    """The Joe copula, which has more upper tail dependence than the Gumbel copula with the same Kendall's tau.

    Parameters
    ----------
    theta : array_like
        The dependence parameter, at least 1. The value 1 gives independence.
    rotation : {0, 90, 180, 270}, default 0
        The rotation in degrees. At 90 and 270, the dependence is negative.
    df : None
        Must be None, since the family has no degrees of freedom.
    """

    name = "joe"
    rotations = ROTATIONS
    # It is so similar to the Clayton copula rotated by 180 degrees that selection between them would be random.
    is_candidate = False
