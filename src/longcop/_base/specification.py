"""Models and their arguments as JSON values: each is an object of its constructor's arguments."""

import datetime
from collections.abc import Callable, Mapping
from inspect import Parameter, signature
from typing import Any

from longcop._base.exceptions import ModelError
from longcop._base.identity import Identifiable
from longcop._base.messages import Option
lazy from longcop._base.label_codec import encode_label


class Specification(Identifiable):
    """An immutable object whose attributes are its constructor's arguments."""

    def _get_tag(self) -> dict[str, str]:
        """Return the JSON keys that identify the class."""
        return {}

    def _get_identity(self) -> dict[str, Any]:
        return dict(vars(self))


def encode_specification(value: Any) -> Any:
    """Return the JSON value of a `Specification` or of one of its arguments."""
    if isinstance(value, tuple):
        return [encode_specification(element) for element in value]
    if not isinstance(value, Specification):
        return encode_label(value)
    return value._get_tag() | {
        name: argument.isoformat() if isinstance(argument, datetime.date) else encode_specification(argument)
        for name, argument in vars(value).items()
    }


def to_arguments(description: str, value: Any) -> dict[str, Any]:
    """Return a copy of a JSON object. `description` names it in the error for any other value."""
    if not isinstance(value, Mapping):
        raise ModelError(f"{description} must be a JSON object, not {value!r:.60}.")
    return dict(value)


def construct_from_arguments[T](constructor: Callable[..., T], description: str, arguments: Mapping[str, Any]) -> T:
    """Call `constructor`, raising a ModelError for an unknown or a missing argument."""
    parameters = signature(constructor).parameters
    if unknown := [name for name in arguments if name not in parameters]:
        raise ModelError(f"{description} has no setting {unknown[0]!r}. It takes {', '.join(parameters) or 'none'}.")
    required = [name for name, parameter in parameters.items() if parameter.default is Parameter.empty]
    if missing := [name for name in required if name not in arguments]:
        message = t"{description} needs {Option(missing[0])}"
        for name in missing[1:]:
            message += t" and {Option(name)}"
        raise ModelError(message + t".")
    return constructor(**arguments)
