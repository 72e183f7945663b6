"""Describes a code object's instructions and references, independently of its file, line numbers and docstring."""

import dis
from bisect import bisect_left
from collections.abc import Iterator
from inspect import CO_GENERATOR, CO_VARARGS, CO_VARKEYWORDS
from itertools import pairwise, zip_longest
from types import CodeType
from typing import NamedTuple

_LAYOUT_OPERATIONS = {"NOP", "EXTENDED_ARG", "PUSH_NULL"}
"""Opcodes that depend on line breaks, or on whether an import is in the same notebook cell as the function."""
_GLOBAL_LOADS = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"}
_LOCATION_NAMES = {"__file__", "__name__", "__firstlineno__", "__qualname__", "__doc__"}


class Import(NamedTuple):
    """The arguments of `__import__` for an import statement."""

    name: str
    from_names: tuple[str, ...] | None
    level: int


class References(NamedTuple):
    """The names that a code object and its nested code objects use."""

    global_names: set[str]
    attribute_names: set[str]
    passed_names: set[str]
    """Variables that are used other than to read an attribute, so that any of their attributes may be read."""
    imports: list[Import]


def describe_code(code: CodeType) -> str:
    """Return the signature, instructions and exception handlers of `code` as text, with locals given by index."""
    instructions = _list_instructions(code)
    offsets = [instruction.offset for instruction in instructions]

    def describe_argument(instruction: dis.Instruction) -> object:
        if instruction.jump_target is not None:
            return bisect_left(offsets, instruction.jump_target)
        if instruction.opcode in dis.hasconst:
            return _describe_constant(instruction.argval)
        return instruction.argval if instruction.opcode in dis.hasname else instruction.arg

    operations = [
        (instruction.opname, describe_argument(instruction))
        for instruction, successor in zip_longest(instructions, instructions[1:])
        # A class body stores its location and docstring.
        if not (successor and successor.opname == "STORE_NAME" and successor.argval in _LOCATION_NAMES)
    ]
    handlers = [
        [bisect_left(offsets, offset) for offset in (entry.start, entry.end, entry.target)]
        for entry in dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    ]
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    flags = code.co_flags & (CO_VARARGS | CO_VARKEYWORDS | CO_GENERATOR)
    return repr((parameters, code.co_argcount, flags, operations, handlers))


def find_references(code: CodeType) -> References:
    """Return the globals, attributes and imports that `code` may use when it runs."""
    references = References(set(), set(), set(), [])
    for instructions in map(_list_instructions, _walk_code(code)):
        for index, (instruction, successor) in enumerate(pairwise(instructions)):
            operation, argument = instruction.opname, instruction.argval
            if operation in _GLOBAL_LOADS and argument not in _LOCATION_NAMES:
                references.global_names.add(argument)
            if operation in ("LOAD_ATTR", "IMPORT_FROM"):
                references.attribute_names.add(argument)
            if operation == "IMPORT_NAME":
                level, from_names = (operand.argval for operand in instructions[index - 2 : index])
                references.imports.append(Import(argument, from_names or None, level))
            elif "LOAD_" in operation and instruction.opcode not in dis.hasconst:
                # One instruction may load two variables, and only the second can be the owner of an attribute.
                names = argument if isinstance(argument, tuple) else (argument,)
                references.passed_names.update(names[:-1] if successor.opname == "LOAD_ATTR" else names)
    return references


def _walk_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _walk_code(constant)


def _list_instructions(code: CodeType) -> list[dis.Instruction]:
    return [instruction for instruction in dis.get_instructions(code) if instruction.opname not in _LAYOUT_OPERATIONS]


def _describe_constant(constant: object) -> object:
    match constant:
        case CodeType():
            return describe_code(constant)
        case frozenset():
            return sorted(repr(_describe_constant(element)) for element in constant)
        case _:
            return repr(constant)
