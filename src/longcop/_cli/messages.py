"""Formats errors and warnings for the command line, with flags instead of Python's keyword arguments."""

from argparse import Namespace
from functools import partial

from longcop._base.exceptions import LongcopError
from longcop._base.messages import Advice, MessagePart, Option


def format_error(error: Exception | str, options: Namespace) -> str:
    if isinstance(error, LongcopError):
        return error.message.render(partial(_format_part, options))
    if isinstance(error, Warning | str):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError):
        return "There is not enough memory."
    return f"{type(error).__name__}: {error}. This is a bug in longcop; pass --traceback to print the stack trace."


def _format_part(options: Namespace, part: MessagePart) -> str:
    if isinstance(part, Advice):
        return part.command
    if not isinstance(part, Option):
        return str(part)
    if part.name == "origin":
        return "origin (under serial in --spec)"
    name = "type" if part.name == "types" else part.name
    return _format_flag(name.replace("_", "-"), part) if name in options else str(part)


def _format_flag(flag: str, option: Option) -> str:
    """Return `option` in command-line syntax under the name `flag`, such as `--type 'arm=text'`."""
    if not option.has_value:
        return f"--{flag}"
    match option.value:
        case bool(is_set):
            return f"--{flag}" if is_set else f"--no-{flag}"
        case None:
            return f"--{flag} none"
        case dict(by_column):
            pairs = [(column, value[0] if isinstance(value, list) else value) for column, value in by_column.items()]
            return " ".join(f"--{flag} '{column}={value}'" for column, value in pairs)
        case list(values):
            return " ".join(f"--{flag} '{value}'" for value in values)
    return f"--{flag} {option.value!r}"
