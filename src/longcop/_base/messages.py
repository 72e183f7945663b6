"""Messages built from parts, so that each front end spells options its own way and studies omit private values."""

from collections.abc import Callable, Iterable, Iterator
from types import EllipsisType
lazy from string.templatelib import Template


class Option:
    """A keyword argument that a message names, with its value if the message gives one."""

    def __init__(self, name: str, value: object = ...) -> None:
        self.name, self.value = name, value

    @property
    def has_value(self) -> bool:
        return not isinstance(self.value, EllipsisType)

    def __str__(self) -> str:
        return f"{self.name}={self.value!r}" if self.has_value else f"{self.name}="


class Private:
    """Text that can identify a subject. A redacted message has `replacement` instead."""

    def __init__(self, text: str, replacement: str = "") -> None:
        self.text, self.replacement = text, replacement

    def __str__(self) -> str:
        return self.text


class Advice:
    """A remedy that differs between Python and the command by more than an option's spelling."""

    def __init__(self, *, python: str, command: str) -> None:
        self.python, self.command = python, command

    def __str__(self) -> str:
        return self.python


type MessagePart = str | Option | Private | Advice
type MessageLike = str | Template | Message


class Message:
    """A sequence of parts. `str` gives the text for Python.

    Parameters
    ----------
    source : str, Template or Message
        In a template, interpolations other than parts, messages and templates are formatted as in an f-string.
    options : iterable of tuples
        `(name,)` or `(name, value)` for each option whose Python spelling the text contains. The core declares its
        options in this way, since it cannot build a template.
    """

    def __init__(self, source: MessageLike, options: Iterable[tuple[str] | tuple[str, object]] = ()) -> None:
        self.parts = list(_iterate_parts(source))
        # `serial='ar1'` must be located before its prefix `serial=`.
        for option in sorted((Option(*declared) for declared in options), key=lambda option: -len(str(option))):
            self.parts = [subpart for part in self.parts for subpart in _split_at_option(part, option)]

    def render(self, format_part: Callable[[MessagePart], str]) -> str:
        return "".join(map(format_part, self.parts))

    def redact(self) -> str:
        return self.render(lambda part: part.replacement if isinstance(part, Private) else str(part))

    def __str__(self) -> str:
        return self.render(str)


def _iterate_parts(source: MessageLike) -> Iterator[MessagePart]:
    if isinstance(source, Message):
        yield from source.parts
    elif isinstance(source, str) or not isinstance(source, Template):
        yield str(source)
    else:
        for item in source:
            if isinstance(item, str):
                yield item
            elif isinstance(item.value, Option | Private | Advice):
                yield item.value
            elif isinstance(item.value, Message | Template):
                yield from _iterate_parts(item.value)
            else:
                converters = {"r": repr, "s": str, "a": ascii}
                value = converters[item.conversion](item.value) if item.conversion else item.value
                yield format(value, item.format_spec)


def _split_at_option(part: MessagePart, option: Option) -> list[MessagePart]:
    if not isinstance(part, str):
        return [part]
    first_text, *remaining_texts = part.split(str(option))
    return [first_text, *(subpart for text in remaining_texts for subpart in list[MessagePart]([option, text]))]
