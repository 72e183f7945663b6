"""Compiles a syntax tree to an `Expression`, and rejects any syntax that is not on the allow-list."""

import ast
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from inspect import signature
from typing import Any

import numpy as np

from longcop._base.exceptions import ModelError
from longcop._data import functions
from longcop._data.expression import (
    Call,
    Expression,
    FactorOptions,
    LabelTest,
    Name,
    Node,
    NumericConversion,
    evaluate_node,
    list_columns,
)
from longcop._data.functions import CONTRASTS, ELEMENTWISE_FUNCTIONS, OPERATORS, STATEFUL_TRANSFORMS
from longcop._data.syntax import MAX_RECURSION_DEPTH, get_column_name, parse_syntax

MAX_BASIS_COLUMNS = 100
MAX_SEQUENCE_LENGTH = 1000
MAX_LITERAL_MAGNITUDE = 1e300
_SEQUENCE_TOLERANCE = 1e-10
"""The fraction of a step that rounding error may remove from a sequence's length without dropping its last value."""

_FACTOR_PARAMETERS = {
    "C": ("contrasts", "levels", "base"),
    "factor": ("levels", "labels", "ordered", "contrasts"),
    "ordered": ("levels", "labels"),
    "as.ordered": (),
    "as.character": (),
    "relevel": ("ref",),
}
_CONSTANTS = {"TRUE": 1.0, "FALSE": 0.0, "True": 1.0, "False": 0.0, "pi": math.pi, "np.pi": math.pi}
"""Inside an expression, a column with one of these names needs backticks."""
_NUMERIC_CONVERSIONS = ("as.numeric", "as.double", "as.integer")
_OPTION_CONSTANTS = {"TRUE": True, "T": True, "True": True, "FALSE": False, "F": False, "False": False}
_OPTION_CONSTANTS |= dict.fromkeys(("NULL", "None"))  # type: ignore[arg-type]
_OPTION_ALIASES = {"intercept": "include_intercept", "contr": "contrasts"}


def parse_expression(text: str, is_format_1: bool = False) -> Expression:
    return compile_expression(parse_syntax(text), text, is_format_1)


def compile_expression(tree: ast.expr, text: str, is_format_1: bool = False) -> Expression:
    """Return the expression for `tree`, named `text`. `is_format_1` selects the semantics of saved format 1."""
    compiler = _Compiler(text, is_format_1, has_pi_constant=False)
    expression = compiler.compile_root(tree)
    # If the expression names another column, pi is the constant. Otherwise, as in log(pi), it must be a column.
    if "pi" in expression.columns and set(expression.columns) != {"pi"} and not is_format_1:
        expression = _Compiler(text, is_format_1, has_pi_constant=True).compile_root(tree)
        expression = replace(expression, uses_pi="pi" not in expression.columns)
    if not expression.columns:
        raise compiler.make_error("it names no column")
    return expression


def get_function_name(tree: ast.expr) -> str | None:
    """Return the called function's name without its R package or `np.` prefix, or None if `tree` is not a call."""
    if isinstance(tree, ast.Call) and isinstance(tree.func, ast.Name):
        return tree.func.id.rpartition("::")[2].removeprefix("np.")
    return None


def _is_boolean(tree: ast.expr) -> bool:
    return isinstance(tree, ast.Compare) or (isinstance(tree, ast.Name) and tree.id.upper() in ("TRUE", "FALSE"))


class _Compiler:
    def __init__(self, text: str, is_format_1: bool, has_pi_constant: bool) -> None:
        self.text, self.is_format_1 = text, is_format_1
        self.conditional_columns: list[str] = []
        excluded = ("TRUE", "FALSE", "pi") if is_format_1 else () if has_pi_constant else ("pi",)
        self.constants = {name: value for name, value in _CONSTANTS.items() if name not in excluded}

    def make_error(self, reason: str) -> ModelError:
        return ModelError(f"The formula cannot use {self.text!r}: {reason}.")

    def compile_root(self, tree: ast.expr) -> Expression:
        operand, options = self._unwrap_factor(tree)
        root = self._compile_node(operand, 0)
        conditional_columns = tuple(self.conditional_columns)
        return Expression(
            self.text, root, options, conditional_columns=conditional_columns, is_boolean_numeric=self.is_format_1
        )

    def _unwrap_factor(self, tree: ast.expr) -> tuple[ast.expr, FactorOptions | None]:
        """Return the operand of nested calls such as `relevel(factor(x), "a")`, and their combined options."""
        if (name := get_function_name(tree)) not in _FACTOR_PARAMETERS:
            return tree, None
        assert isinstance(tree, ast.Call)
        parameters = _FACTOR_PARAMETERS[name]
        if name == "factor" and tree.args[1:] and self._get_contrasts_name(tree.args[1]) in CONTRASTS:
            parameters = _FACTOR_PARAMETERS["C"]
        options = self._evaluate_options(tree, parameters)
        operand, inner_options = self._unwrap_factor(tree.args[0])
        if inner_options and inner_options != FactorOptions() and {"levels", "labels"} & set(options):
            raise self.make_error("give levels= and labels= in the innermost call")
        if options.pop("ordered", name.endswith("ordered")):
            options["contrasts"] = CONTRASTS["contr.poly"]()
        for key in {"ref", "base"} & set(options):
            options["reference"] = reference = options.pop(key)
            if isinstance(reference, bool) or not isinstance(reference, str | int):
                raise self.make_error(f"{key} must be a level in quotes, or a level's position from 1")
        if name == "relevel" and "reference" not in options:
            raise self.make_error("relevel() needs the reference level, as ref='placebo'")
        return operand, replace(inner_options or FactorOptions(), **options)

    def _compile_node(self, tree: ast.expr, depth: int) -> Node:
        if depth > MAX_RECURSION_DEPTH:
            raise self.make_error(f"it has more than {MAX_RECURSION_DEPTH} nested operations")
        match tree:
            case ast.Name(identifier):
                return self.constants.get(identifier, Name(get_column_name(tree)))
            case ast.Constant(int() | float() as number) if abs(number) < MAX_LITERAL_MAGNITUDE:
                return float(number)
            case ast.UnaryOp(operator, operand):
                return self._compile_call(OPERATORS[type(operator)], [operand], depth)
            case ast.Compare(operand, [ast.In()], [candidates]):
                is_member = self._compile_membership(operand, self._evaluate_list(candidates, "%in%"), depth)
                self.conditional_columns += list_columns(is_member)
                return is_member
            case ast.Compare(operand, [ast.Eq() | ast.NotEq() as test], [ast.Constant(str() as label)]) | ast.Compare(
                ast.Constant(str() as label), [ast.Eq() | ast.NotEq() as test], [operand]
            ):
                is_equal = self._compile_membership(operand, [label], depth)
                return is_equal if isinstance(test, ast.Eq) else Call(np.logical_not, (is_equal,))
            case ast.BinOp(left, binary, right) | ast.Compare(left, [binary], [right]):
                return self._compile_call(OPERATORS[type(binary)], [left, right], depth)
            case ast.Call():
                return self._compile_function(tree, depth)
        raise self.make_error("only columns, numbers, arithmetic, comparisons and the listed functions are allowed")

    def _compile_call(self, function: Any, arguments: Sequence[ast.expr], depth: int) -> Node:
        """Return the call's node, or its value if no argument refers to a column."""
        call = Call(function, tuple(self._compile_node(argument, depth + 1) for argument in arguments))
        if list_columns(call):
            return call
        try:
            with np.errstate(all="ignore"):
                return float(evaluate_node(call, {}, {}))
        except (ArithmeticError, ValueError) as error:
            raise self.make_error(str(error)) from None

    def _compile_membership(self, operand: ast.expr, candidates: list[Any], depth: int) -> Node:
        node = self._compile_node(operand, depth + 1)
        if isinstance(node, Name) and candidates and all(isinstance(value, str) for value in candidates):
            return LabelTest(node.name, tuple(candidates))
        if not 0 < len(candidates) <= MAX_BASIS_COLUMNS or any(isinstance(value, str) for value in candidates):
            raise self.make_error(
                f"compare a column with labels, or an expression with 1 to {MAX_BASIS_COLUMNS} numbers"
            )
        tests = [Call(np.equal, (node, float(value))) for value in candidates]
        return reduce(lambda left, right: Call(np.logical_or, (left, right)), tests)

    def _compile_function(self, tree: ast.Call, depth: int) -> Node:
        name = get_function_name(tree) or ""
        if name in STATEFUL_TRANSFORMS:
            is_unsorted = name == "bs" and self.is_format_1
            transform = functions.evaluate_unsorted_b_spline if is_unsorted else STATEFUL_TRANSFORMS[name]
            _, *parameters = (key for key in signature(transform).parameters if not key.startswith("_"))
            options = self._evaluate_options(tree, parameters)
            operand = self._compile_node(tree.args[0], depth + 1)
            return Call(transform, (operand,), options, f"{ast.unparse(tree)}:transform")
        if name in _FACTOR_PARAMETERS:
            raise self.make_error(f"{name}() takes a column, and must be the whole of its term")
        if name == "offset":
            raise self.make_error("offset() must be a fixed term of its own, as in y ~ x + offset(z)")
        if name in ("I", *_NUMERIC_CONVERSIONS):
            self._evaluate_options(tree, ())
            node = self._compile_node(tree.args[0], depth + 1) if name == "I" else self._compile_conversion(tree, depth)
            return Call(np.trunc, (node,)) if name == "as.integer" else node
        argument_counts = [str(count) for function_name, count in ELEMENTWISE_FUNCTIONS if function_name == name]
        if not argument_counts:
            names = {"I", "offset", *_FACTOR_PARAMETERS, *_NUMERIC_CONVERSIONS, *STATEFUL_TRANSFORMS}
            names |= {function_name for function_name, _ in ELEMENTWISE_FUNCTIONS} - {"!"}
            raise self.make_error(f"the allowed functions are {', '.join(sorted(names))}")
        keywords = {keyword.arg: keyword.value for keyword in tree.keywords}
        remaining_parameters = functions.ELEMENTWISE_KEYWORDS.get(name, ())[len(tree.args) :]
        arguments = [*tree.args, *(keywords.pop(key) for key in remaining_parameters if key in keywords)]
        if keywords or (name, len(arguments)) not in ELEMENTWISE_FUNCTIONS:
            raise self.make_error(f"{name}() takes {' or '.join(argument_counts)} argument(s)")
        node = self._compile_call(ELEMENTWISE_FUNCTIONS[name, len(arguments)], arguments, depth)
        if name != "ifelse" or not isinstance(node, Call):
            return node
        test_columns, *branch_columns = map(list_columns, node.arguments)
        self.conditional_columns += [*(set(columns) - set(test_columns)) for columns in branch_columns]
        return Call(np.not_equal, (node, 0.0)) if all(map(_is_boolean, arguments[1:])) else node

    def _compile_conversion(self, tree: ast.Call, depth: int) -> Node:
        match operand := tree.args[0]:
            case ast.Name():
                return NumericConversion(get_column_name(operand), None)
            case ast.Call(ast.Name("factor" | "as.character" as function), [ast.Name() as column], []):
                return NumericConversion(get_column_name(column), function.removeprefix("as."))
        return self._compile_call(np.positive, [operand], depth)

    def _evaluate_options(self, tree: ast.Call, parameters: Sequence[str]) -> dict[str, Any]:
        """Return the constants that follow the call's first argument, by parameter name."""
        trees = dict(zip(parameters, tree.args[1:], strict=False))
        trees |= {_OPTION_ALIASES.get(str(key.arg), str(key.arg)): key.value for key in tree.keywords}
        is_valid = len(trees) == len(tree.args) - 1 + len(tree.keywords)
        trees.pop("na.rm", None)  # Only complete rows are evaluated.
        options: dict[str, Any] = {}
        if "lower_bound" in parameters and "Boundary.knots" in trees:
            bounds = self._evaluate_list(trees.pop("Boundary.knots"), "Boundary.knots")
            if len(bounds) != 2 or any(isinstance(bound, str) for bound in bounds):
                raise self.make_error("Boundary.knots must be two numbers")
            options["lower_bound"], options["upper_bound"] = sorted(bounds)
        if not (tree.args and is_valid and set(trees) <= set(parameters)):
            accepted = ", ".join(parameters) or "nothing"
            raise self.make_error(f"after its column, {get_function_name(tree)}() takes {accepted}")
        for name, value in trees.items():
            options |= self._evaluate_option(name, value)
        return options

    def _evaluate_option(self, name: str, tree: ast.expr) -> dict[str, Any]:
        if name == "contrasts":
            return self._evaluate_contrasts(tree)
        value = self._evaluate_constant(tree)
        if name in ("knots", "levels", "labels") and value is not None:
            value = self._evaluate_list(tree, name)
            if name != "knots" and len(set(value)) < len(value):
                raise self.make_error(f"{name} must be a list of distinct values")
        is_count = value is None or (isinstance(value, int) and 0 <= value <= MAX_BASIS_COLUMNS)
        if name in ("df", "degree") and not is_count:
            raise self.make_error(f"{name} must be a whole number up to {MAX_BASIS_COLUMNS}")
        return {name: value}

    @staticmethod
    def _get_contrasts_name(tree: ast.expr) -> str | None:
        if isinstance(tree, ast.Constant):
            return str(tree.value)
        return tree.id if isinstance(tree, ast.Name) else get_function_name(tree)

    def _evaluate_contrasts(self, tree: ast.expr) -> dict[str, Any]:
        name, call = self._get_contrasts_name(tree), tree if isinstance(tree, ast.Call) else ast.Call(tree)
        arguments = list(map(self._evaluate_constant, call.args))
        keywords = {str(keyword.arg): self._evaluate_constant(keyword.value) for keyword in call.keywords}
        if name == "contr.treatment" and len(arguments) == 1 and set(keywords) == {"base"}:
            return {"base": keywords["base"]}  # R's form: the number of levels, then the reference's position.
        if name in ("contr.sum", "contr.helmert", "contr.poly") and [type(value) for value in arguments] == [int]:
            arguments = []  # R's first argument is the number of levels.
        try:
            return {"contrasts": CONTRASTS[name or ""](*arguments, **keywords)}
        except KeyError, TypeError:
            reason = f"the contrasts are {', '.join(CONTRASTS)}, as in contr.treatment('placebo')"
            raise self.make_error(reason) from None

    def _evaluate_list(self, tree: ast.expr, name: str) -> list[Any]:
        value = self._evaluate_constant(tree)
        values = value if isinstance(value, list) else [value]
        if not all(isinstance(item, str | int | float) for item in values):
            raise self.make_error(f"{name} must be a list of numbers or of quoted labels")
        return values

    def _evaluate_constant(self, tree: ast.expr) -> Any:
        match tree:
            case ast.Constant(value):
                return value
            case ast.Name(identifier) if identifier in _OPTION_CONSTANTS:
                return _OPTION_CONSTANTS[identifier]
            case ast.List(items) | ast.Tuple(items):
                return list(map(self._evaluate_constant, items))
            case ast.Call(ast.Name("c"), items, []):
                return [*self._evaluate_list(item, "c()") for item in items]
            case ast.Slice(ast.expr() as start, ast.expr() as stop):
                return self._evaluate_sequence([start, stop])
            case ast.Call(ast.Name("seq"), [_, _] | [_, _, _], []) | ast.Call(
                ast.Name("seq"), [_, _], [ast.keyword("by")]
            ):
                return self._evaluate_sequence([*tree.args, *(keyword.value for keyword in tree.keywords)])
        if isinstance(number := self._compile_node(tree, 0), float) and math.isfinite(number):
            return int(number) if number.is_integer() else number
        raise self.make_error("options must be numbers, quoted text, TRUE, FALSE or lists of those")

    def _evaluate_sequence(self, trees: Sequence[ast.expr]) -> list[float]:
        start, stop, *steps = numbers = list(map(self._evaluate_constant, trees))
        if all(isinstance(number, int | float) and abs(number) < MAX_LITERAL_MAGNITUDE for number in numbers):
            step = steps[0] if steps else 1 if stop >= start else -1
            if step and 0 <= (stop - start) / step < MAX_SEQUENCE_LENGTH:
                return [start + index * step for index in range(int((stop - start) / step + _SEQUENCE_TOLERANCE) + 1)]
        raise self.make_error(f"a sequence must run between two numbers in at most {MAX_SEQUENCE_LENGTH:,} steps")
