"""Expands an lme4-style formula into its response, fixed terms, offsets and random terms."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from typing import Any

from longcop._base.exceptions import ModelError
from longcop._base.identity import Identifiable
from longcop._data.compiler import compile_expression, get_function_name, parse_expression
from longcop._data.expression import Expression, Name
from longcop._data.syntax import PRECEDENCE, QUOTED_PATTERN, get_column_name, is_bracketed, parse_syntax

MAX_CHARACTERS = 10_000
MAX_TERMS = 1000

type Term = tuple[Expression, ...]
"""The expressions that an interaction multiplies. The intercept has none."""
type _TermSet = dict[frozenset[str], Term]
"""Terms in order of appearance, keyed by their factors' names so that a:b and b:a are one term."""


class Format1Text(str, Identifiable):
    """A formula from a saved result of format 1, which keeps the semantics that it was fitted with.

    There, 1 is a term like any other, `b %in% a` is `a / b`, `x ** 2` is `x`, a subtracted name need not exist,
    booleans are numbers, knots are used in their given order, and `pi`, `TRUE` and `FALSE` are columns.
    """

    __slots__ = ()

    def _get_identity(self) -> dict[str, Any]:
        return {"format_1_text": str(self)}


@dataclass(frozen=True)
class RandomTerms:
    """One `(terms | subject)`, or with `correlated` false one `(terms || subject)`."""

    terms: tuple[Term, ...]
    correlated: bool


@dataclass(frozen=True)
class RightSide:
    """The right side of a formula, expanded into terms."""

    fixed: tuple[Term, ...]
    random: tuple[RandomTerms, ...]
    offsets: tuple[Expression, ...]
    subject: str | None
    expressions: tuple[Expression, ...]
    """Every expression that is written, including those that only a subtracted term has."""

    @cached_property
    def predictors(self) -> list[str]:
        """The columns that a prediction needs, apart from the subject."""
        return list_term_columns([*self.fixed, self.offsets, *(term for part in self.random for term in part.terms)])

    @cached_property
    def variables(self) -> list[str]:
        """The columns that the data must have. As in lme4, these include the columns of subtracted terms."""
        return list(dict.fromkeys([*self.predictors, *list_term_columns([self.expressions])]))


@dataclass(frozen=True)
class Formula(RightSide):
    """A complete formula: a response and a right side."""

    response: Expression


def list_term_columns(terms: Iterable[Term]) -> list[str]:
    return list(dict.fromkeys(name for term in terms for factor in term for name in factor.columns))


@lru_cache(maxsize=128, typed=True)
def parse_formula(text: str) -> Formula:
    normalized = _normalize_text(text)
    unquoted = QUOTED_PATTERN.sub(lambda quoted: "_" * len(quoted[0]), normalized)
    response_text, right_text = normalized[: unquoted.find("~")].strip(), normalized[unquoted.find("~") + 1 :]
    if unquoted.count("~") != 1 or not response_text or not right_text.strip():
        raise ModelError(f"A formula has the form 'response ~ terms + (terms | subject)', unlike {normalized!r}.")
    is_format_1 = isinstance(text, Format1Text)
    response = parse_expression(response_text, is_format_1)
    if response.categorical is not None:
        raise ModelError("The response must be numeric, so it cannot be a C(...).")
    return Formula(**vars(_parse_right_side(right_text, is_format_1)), response=response)


@lru_cache(maxsize=128, typed=True)
def parse_terms(text: str, parameter_name: str) -> tuple[Term, ...]:
    """Return the terms of a right side with neither random effects nor offsets, given as `parameter_name`."""
    error_message = (
        f"{parameter_name} is the right side of a formula with no random effects and no offset, unlike {text!r}."
    )
    if "~" in QUOTED_PATTERN.sub("", text) or not text.strip():
        raise ModelError(error_message)
    right_side = _parse_right_side(_normalize_text(text), isinstance(text, Format1Text))
    if right_side.random or right_side.offsets:
        raise ModelError(error_message)
    if unused_columns := [name for name in right_side.variables if name not in right_side.predictors]:
        raise ModelError(
            f"{parameter_name}={text!r} uses {unused_columns[0]!r} only to subtract it. For arithmetic, use I(...)."
        )
    return right_side.fixed


def _normalize_text(text: str) -> str:
    """Replace each synonym in `text` with the canonical spelling that coefficient names use."""
    if len(text) > MAX_CHARACTERS:
        raise ModelError(f"The formula has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}.")
    synonyms = {"^": "**", "as.factor(": "factor("}
    pattern = rf"({QUOTED_PATTERN.pattern})|\^|\bas\.factor\(|\s"
    return re.sub(pattern, lambda match: match[1] or synonyms.get(match[0], " "), text)


def _parse_right_side(text: str, is_format_1: bool) -> RightSide:
    tree = parse_syntax(text, {**PRECEDENCE, "%in%": PRECEDENCE["*"]} if is_format_1 else PRECEDENCE)
    fixed_part = _TermExpander(is_format_1)
    try:
        fixed = fixed_part.expand_sum(tree)
        random, subjects, expressions = [], set(), list(fixed_part.expressions)
        for effects, group, is_correlated in fixed_part.random_parts:
            random_part = _TermExpander(is_format_1)
            random.append(RandomTerms(random_part.expand_sum(effects), is_correlated))
            if random_part.random_parts or random_part.offsets:
                raise ModelError("A random part cannot contain an offset or another random part.")
            if not random[-1].terms:
                raise ModelError(
                    f"({ast.unparse(effects)} | {ast.unparse(group)}) has no random effect. "
                    "For an intercept, write (1 | subject)."
                )
            subjects.add(_get_grouping_column(group))
            expressions += random_part.expressions
    except RecursionError:
        raise ModelError("The formula chains more operators than the limit.") from None
    if len(subjects) > 1:
        raise ModelError(f"Random effects take one grouping column, not {' and '.join(sorted(subjects))}.")
    offsets = tuple(fixed_part.offsets.values())
    return RightSide(
        fixed, tuple(random), offsets, min(subjects, default=None), () if is_format_1 else (*expressions, *offsets)
    )


def _get_grouping_column(tree: ast.expr) -> str:
    match tree:
        case (ast.Name() as name) | ast.Call(ast.Name("factor" | "C"), [ast.Name() as name], []):
            return get_column_name(name)
    raise ModelError(f"Random effects take one grouping column, not {ast.unparse(tree)!r}. Nesting is not supported.")


class _TermExpander:
    """Applies the term algebra of R's `terms`, and collects the offsets and random parts that it passes."""

    def __init__(self, is_format_1: bool) -> None:
        self.is_format_1 = is_format_1
        self.has_intercept = True
        self.is_subtracting = False
        self.interaction_depth = 0
        self.expressions: list[Expression] = []
        self.offsets: dict[str, Expression] = {}
        self.random_parts: list[tuple[ast.expr, ast.expr, bool]] = []

    def expand_sum(self, tree: ast.expr) -> tuple[Term, ...]:
        """Return the terms in order of degree, with the intercept first."""
        signed_tree = ast.UnaryOp(ast.UAdd(), tree) if is_bracketed(tree) else tree
        terms = self._expand_summands(signed_tree, {frozenset(): ()} if self.is_format_1 else {})
        intercept = [()] if self.has_intercept and not self.is_format_1 else []
        return (*intercept, *sorted(terms.values(), key=len))

    def _expand_summands(self, tree: ast.expr, terms: _TermSet) -> _TermSet:
        summands = []
        # A loop, since recursion over a sum of 1,000 terms would overflow the stack.
        while isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.Add | ast.Sub):
            summands.append((tree.right, isinstance(tree.op, ast.Sub)))
            if is_bracketed(tree := tree.left):
                break
        for summand, is_negative in [(tree, False), *reversed(summands)]:
            while isinstance(summand, ast.UnaryOp) and not is_bracketed(summand):
                is_negative ^= isinstance(summand.op, ast.USub)
                summand = summand.operand
            if self.is_format_1 and isinstance(summand, ast.Constant) and summand.value == 0:
                summand, is_negative = ast.Constant(1), is_negative == is_bracketed(summand)
            self.is_subtracting ^= is_negative
            operand = self._expand_operand(summand)
            self.is_subtracting ^= is_negative
            if is_negative:
                terms = {key: term for key, term in terms.items() if key not in operand}
            else:
                terms |= {key: term for key, term in operand.items() if key not in terms}
                _check_term_count(terms)
        return terms

    def _expand_operand(self, tree: ast.expr) -> _TermSet:
        match tree:
            case ast.Constant(1) if self.is_format_1:
                return {frozenset(): ()}
            case ast.Constant(0 | 1 as number):
                self.has_intercept = bool(number) != self.is_subtracting
                return {}
            case ast.BinOp(_, ast.Add() | ast.Sub()):
                return self._expand_summands(tree, {})
            case ast.UnaryOp(sign, operand):
                return self._expand_summands(ast.UnaryOp(sign, operand), {})
            case ast.BinOp(effects, ast.BitOr(), group) | ast.BoolOp(ast.Or(), [effects, group]):
                if not is_bracketed(tree) or self.interaction_depth or self.is_subtracting:
                    raise ModelError(
                        "Add each random part to the formula on its own, in parentheses: y ~ x + (1 + x | subject)."
                    )
                self.random_parts.append((effects, group, isinstance(tree, ast.BinOp)))
                return {}
            case ast.Call(_, [argument], []) if get_function_name(tree) == "offset" and not (
                self.interaction_depth or self.is_subtracting
            ):
                offset = compile_expression(argument, ast.unparse(tree))
                if offset.categorical is not None:
                    raise ModelError(f"{offset.text} must be numeric, not a factor.")
                self.offsets[offset.text] = offset
                return {}
            case ast.BinOp(base, ast.Pow(), ast.Constant(int() as exponent)) if exponent > 0:
                return self._expand_power(base, exponent)
            case (
                ast.BinOp(left, ast.Mult() | ast.Div(), right)
                | ast.Compare(left, [ast.In()], [right])
                | ast.Slice(ast.expr() as left, ast.expr() as right)
            ):
                return self._expand_interaction(tree, self._expand_factors(left), self._expand_factors(right))
        self.expressions.append(expression := self._compile_factor(tree))
        return _merge_terms([(expression,)])

    def _expand_factors(self, tree: ast.expr) -> list[Term]:
        self.interaction_depth += 1
        terms = list(self._expand_operand(tree).values())
        self.interaction_depth -= 1
        if not terms and not self.is_format_1:
            raise ModelError(
                f"An interaction cannot use {ast.unparse(tree)!r}, which has no column. For arithmetic, use I(...)."
            )
        return terms

    def _expand_interaction(self, tree: ast.expr, left: list[Term], right: list[Term]) -> _TermSet:
        if isinstance(tree, ast.Slice):
            return _multiply_terms(left, right)
        if isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.Mult):
            return _merge_terms([*left, *right, *_multiply_terms(left, right).values()])
        if isinstance(tree, ast.Compare):
            if not self.is_format_1:
                return _multiply_terms(left, [tuple(*term for term in right)])
            left, right = right, left
        return _merge_terms([*left, *_multiply_terms([tuple(*term for term in left)], right).values()])

    def _expand_power(self, base: ast.expr, exponent: int) -> _TermSet:
        terms = self._expand_factors(base)
        if len(terms) == 1 and not self.is_format_1:
            power = ast.unparse(ast.BinOp(base, ast.Pow(), ast.Constant(exponent))).replace(" ** ", "^")
            raise ModelError(f"Outside I(), ^ crosses terms, so {power} has no effect. For a power, write I({power}).")
        result = _merge_terms(terms)
        for _ in range(min(exponent, len(terms)) - 1):
            result = _multiply_terms(list(result.values()), terms)
        return result

    def _compile_factor(self, tree: ast.expr) -> Expression:
        match tree:
            case ast.Name("."):
                raise ModelError("A formula cannot use '.' for all other columns. Name each one.")
            case ast.Name():
                name = get_column_name(tree)
                return Expression(name, Name(name), is_boolean_numeric=self.is_format_1)
            case ast.Set([operand]):
                return compile_expression(operand, ast.unparse(operand), self.is_format_1)
            case ast.Call() | ast.Compare() if isinstance(tree, ast.Call) or is_bracketed(tree):
                return compile_expression(tree, ast.unparse(tree), self.is_format_1)
        text = ast.unparse(tree)
        raise ModelError(f"{text!r} is not a term. Put arithmetic and comparisons inside I(), as in I(x > 0).")


def _merge_terms(terms: Iterable[Term]) -> _TermSet:
    merged: _TermSet = {}
    for term in terms:
        factors = {factor.text: factor for factor in term}
        merged.setdefault(frozenset(factors), tuple(factors.values()))
        _check_term_count(merged)
    return merged


def _check_term_count(terms: _TermSet) -> None:
    if len(terms) > MAX_TERMS:
        raise ModelError(f"The formula expands to more than {MAX_TERMS:,} terms, which is the limit.")


def _multiply_terms(left: list[Term], right: list[Term]) -> _TermSet:
    return _merge_terms((*first, *second) for first, second in product(left, right))
