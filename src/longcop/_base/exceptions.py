"""The errors and warnings that longcop raises."""

import os
from collections.abc import Iterable
from typing import Any, Self

from longcop._base.messages import Message, MessageLike

PACKAGE_PREFIXES = (os.path.dirname(os.path.dirname(__file__)) + os.sep,)  # noqa: PTH120
"""For `warnings.warn(skip_file_prefixes=...)`, so that a warning points at the caller's line."""


type DeclaredOptions = Iterable[tuple[str] | tuple[str, object]]


class LongcopError(Exception):
    """Base of longcop's errors and warnings.

    Parameters
    ----------
    message : str
        The error message. Internal callers may also pass a template of options and private values.
    options : iterable of tuples, optional
        `(name,)` or `(name, value)` for each keyword argument that the message names.
    """

    def __init__(self, message: MessageLike = "", options: DeclaredOptions = ()) -> None:
        self._set_message(Message(message, options))

    @property
    def redacted_message(self) -> str:
        """The message without a subject's id, a row's label or its time. Studies record this form."""
        return self.message.redact()

    def add_context(self, context: str) -> Self:
        """Prefix the message with `context`, in place.

        Parameters
        ----------
        context : str
            The text to put before the message. A colon separates the two.

        Returns
        -------
        LongcopError
            This exception.
        """
        self._set_message(Message(t"{context}: {self.message}"))
        return self

    def _set_message(self, message: Message) -> None:
        self.message, self.args = message, (str(message),)

    def __reduce__(self) -> tuple[Any, ...]:
        # The default `__reduce__` calls the constructor with `args`, which lack a subclass's fields.
        return _restore_exception, (type(self), self.args), vars(self)


def _restore_exception(cls: type[LongcopError], args: tuple[Any, ...]) -> LongcopError:
    return cls.__new__(cls, *args)


class DataError(LongcopError, ValueError):
    """The data cannot be analysed as given."""


class NoMaximumError(DataError):
    """The likelihood is unbounded, because the covariance model can fit some rows exactly.

    A covariance model with fewer parameters may still fit the same data.
    """


class ModelError(LongcopError, ValueError):
    """The model specification or an argument is invalid, regardless of the data."""


class ConvergenceWarning(LongcopError, UserWarning):
    """A fit stopped before it reached a maximum."""


class LabelWarning(LongcopError, UserWarning):
    """Two labels that are spelt differently may denote the same value."""


class SubjectIdWarning(LongcopError, UserWarning):
    """The id column may not identify subjects: ids seem to be reused, or rows with an outcome have none."""


class AnalysisWarning(LongcopError, UserWarning):
    """A result was computed, but a choice that longcop made or a failed check may affect it."""


class AliasedTermError(DataError):
    """A column of the design matrix is a linear combination of earlier columns.

    Attributes
    ----------
    term : str
        The column's name.
    """

    def __init__(self, message: MessageLike, term: str = "", options: DeclaredOptions = ()) -> None:
        super().__init__(message, options)
        self.term = term


class RowError(DataError):
    """The sorted row with index `row` is invalid. The data layer replaces this by an error that describes the row."""

    def __init__(self, message: MessageLike, row: int, options: DeclaredOptions = ()) -> None:
        super().__init__(message, options)
        self.row = row


class RepeatedTimeError(RowError):
    """A subject has two rows at one time, which the serial structure cannot represent."""
