"""Priors, for `sample(priors={name: prior})`. Each is truncated to its parameter's range."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from longcop._base.exceptions import ModelError
from longcop._base.specification import Specification, construct_from_arguments, to_arguments
from longcop._base.validation import check_choice, validate_integer, validate_positive, validate_real
from longcop._native import core

__all__ = ["Beta", "DirichletProcess", "Gamma", "HalfT", "InverseGamma", "LogNormal", "Normal", "Prior", "Uniform"]

_MIN_CONCENTRATION, _MAX_CONCENTRATION = 0.2, 1e6
_MAX_PARTITION_SIZE = 100


@dataclass(frozen=True)
class Prior(Specification):
    """The base class of the priors.

    A prior is in the units of the data and is truncated to its parameter's range. Its arguments must be finite.
    """

    _positive_fields: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        for field, value in vars(self).items():
            name = f"The {field} of a {type(self).__name__} prior"
            validate = validate_positive if field in self._positive_fields else validate_real
            if not math.isfinite(number := validate(name, value)):
                raise ModelError(f"{name} must be finite, not {value!r}.")
            vars(self)[field] = number
        if not vars(self).get("lower", 0) < vars(self).get("upper", 1):
            raise ModelError(f"The lower bound of {self} must be below its upper bound.")

    def _get_tag(self) -> dict[str, str]:
        return {"name": type(self).__name__}

    def _to_core(self) -> core.Prior:
        raise ModelError("Choose one of the priors in longcop.priors, such as Normal; Prior is only their base class.")


@dataclass(frozen=True)
class Normal(Prior):
    """A normal prior. With `mean=0` on a standard deviation, it is the half-normal prior.

    Parameters
    ----------
    mean : float
        The mean before truncation.
    sd : float
        The positive standard deviation before truncation.

    Examples
    --------
    >>> from longcop.priors import Normal
    >>> Normal(0, 2.5)
    Normal(mean=0.0, sd=2.5)
    """

    mean: float
    sd: float
    _positive_fields = ("sd",)

    def _to_core(self) -> core.Prior:
        return core.Prior.normal(self.mean, self.sd)


@dataclass(frozen=True)
class HalfT(Prior):
    """A half-t prior: the distribution of `scale` times the absolute value of a Student's t variable.

    Parameters
    ----------
    df : float
        The positive degrees of freedom. The value 1 gives the half-Cauchy prior.
    scale : float
        The positive scale.
    """

    df: float
    scale: float
    _positive_fields = ("df", "scale")

    def _to_core(self) -> core.Prior:
        return core.Prior.half_t(self.df, self.scale)


@dataclass(frozen=True)
class LogNormal(Prior):
    """A lognormal prior, under which the parameter's logarithm is normal.

    Parameters
    ----------
    mean_log : float
        The mean of the natural logarithm.
    sd_log : float
        The positive standard deviation of the natural logarithm.
    """

    mean_log: float
    sd_log: float
    _positive_fields = ("sd_log",)

    def _to_core(self) -> core.Prior:
        return core.Prior.log_normal(self.mean_log, self.sd_log)


@dataclass(frozen=True)
class Gamma(Prior):
    """A gamma prior, with density proportional to `x ** (shape - 1) * exp(-rate * x)`.

    Parameters
    ----------
    shape : float
        The positive shape parameter.
    rate : float
        The positive rate, which is the reciprocal of the scale.
    """

    shape: float
    rate: float
    _positive_fields = ("shape", "rate")

    def _to_core(self) -> core.Prior:
        return core.Prior.gamma(self.shape, self.rate)


@dataclass(frozen=True)
class InverseGamma(Prior):
    """An inverse gamma prior, with density proportional to `x ** (-shape - 1) * exp(-scale / x)`.

    It is equivalent to the BUGS prior `dgamma(shape, scale)` on `1 / x`.

    Parameters
    ----------
    shape : float
        The positive shape parameter.
    scale : float
        The positive scale.
    """

    shape: float
    scale: float
    _positive_fields = ("shape", "scale")

    def _to_core(self) -> core.Prior:
        return core.Prior.inverse_gamma(self.shape, self.scale)


@dataclass(frozen=True)
class Beta(Prior):
    """A beta prior, rescaled to the interval from `lower` to `upper`.

    Parameters
    ----------
    a, b : float
        The positive shape parameters.
    lower : float, default 0
        The lower bound of the support.
    upper : float, default 1
        The upper bound of the support, which must exceed `lower`.
    """

    a: float
    b: float
    lower: float = 0.0
    upper: float = 1.0
    _positive_fields = ("a", "b")

    def _to_core(self) -> core.Prior:
        return core.Prior.beta(self.a, self.b, self.lower, self.upper)


@dataclass(frozen=True)
class Uniform(Prior):
    """A uniform prior on the interval from `lower` to `upper`.

    Parameters
    ----------
    lower, upper : float
        The bounds of the support, with `lower < upper`.
    """

    lower: float
    upper: float

    def _to_core(self) -> core.Prior:
        return core.Prior.beta(1, 1, self.lower, self.upper)


@dataclass(frozen=True)
class DirichletProcess(Prior):
    """A Dirichlet process prior for the `"errors"` of a `MedianModel`.

    An argument that is None takes the model's default.

    Parameters
    ----------
    alpha : float, optional
        The concentration, from 0.2 to 1e6. A larger value keeps the error density closer to its prior mean.
    size : int, optional
        The number of partition intervals, or of atoms if the model has `exact=True`, from 2 to 100.
    guess : {"exponential", "heavy"}, optional
        The prior mean density, which determines the base measure: exponential, or flat at 0 with a heavy tail.
    """

    alpha: float | None = None
    size: int | None = None
    guess: Literal["exponential", "heavy"] | None = None

    def __post_init__(self) -> None:
        if (
            self.alpha is not None
            and not _MIN_CONCENTRATION <= validate_real("alpha", self.alpha) <= _MAX_CONCENTRATION
        ):
            raise ModelError(f"A Dirichlet process's alpha must lie between 0.2 and 1e6, not {self.alpha!r}.")
        if self.size is not None:
            validate_integer("A Dirichlet process's size", self.size, 2, _MAX_PARTITION_SIZE)
        if self.guess is not None:
            check_choice("guess", self.guess, ("exponential", "heavy"))

    def _to_core(self) -> core.Prior:
        raise ModelError("A DirichletProcess is the prior for a median model's 'errors', and for nothing else.")


def validate_priors(priors: Mapping[str, Prior] | None) -> dict[str, Prior]:
    if priors is None:
        return {}
    if not isinstance(priors, Mapping):
        raise ModelError(f"priors must map parameters' names to priors, not be a {type(priors).__name__}.")
    for name, prior in priors.items():
        if not isinstance(name, str) or not isinstance(prior, Prior):
            raise ModelError(f"priors must map names to objects of longcop.priors, not {name!r} to {prior!r:.60}.")
    return dict(priors)


def decode_priors(value: Any) -> dict[str, Prior]:
    """Return the priors that a JSON object specifies, by parameter name."""
    classes, priors = {name: globals()[name] for name in __all__ if name != "Prior"}, {}
    for parameter, specification in to_arguments("priors", value).items():
        arguments = to_arguments(f"The prior for {parameter!r}", specification)
        check_choice("A prior's name", name := arguments.pop("name", None), classes)
        priors[parameter] = construct_from_arguments(classes[name], f"A {name} prior", arguments)
    return priors
