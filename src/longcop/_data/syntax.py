"""Parser for formula text, with R's operator precedence.

The result is built from Python's `ast` node types, so that `ast.unparse` gives each term one canonical name. The text
never reaches Python's own parser, which would reject keywords, normalise Unicode names and bind & more tightly than <.
"""

import ast
import re
from collections.abc import Mapping

from longcop._base.exceptions import ModelError

MAX_BRACKET_DEPTH = 30
MAX_RECURSION_DEPTH = 150

QUOTED_PATTERN = re.compile(r"""`[^`]*`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
_TOKEN = re.compile(
    rf"""(?P<quoted>{QUOTED_PATTERN.pattern})
    |(?P<number>(?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?(?![\w.]))
    |(?P<name>(?:splines::|stats::|base::)?[\w.]+)
    |(?P<symbol>%in%|%/%|%%|\*\*|//|[=!<>]=|&&|\|\||\S)""",
    re.VERBOSE,
)
_CLOSING_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_NOT_PRECEDENCE, _COMPARISON_PRECEDENCE, _SIGN_PRECEDENCE = 3, 4, 9
_COMPARISONS = {"==": ast.Eq, "!=": ast.NotEq, "<": ast.Lt, "<=": ast.LtE, ">": ast.Gt, ">=": ast.GtE}
_ARITHMETIC = {
    "|": ast.BitOr,
    "&": ast.BitAnd,
    "+": ast.Add,
    "-": ast.Sub,
    "*": ast.Mult,
    "/": ast.Div,
    "//": ast.FloorDiv,
    "%/%": ast.FloorDiv,
    "%": ast.Mod,
    "%%": ast.Mod,
    "^": ast.Pow,
    "**": ast.Pow,
}
PRECEDENCE: Mapping[str, int] = {
    **dict.fromkeys(("|", "||"), 1),
    "&": 2,
    **dict.fromkeys(_COMPARISONS, _COMPARISON_PRECEDENCE),
    **dict.fromkeys(("+", "-"), 5),
    **dict.fromkeys(("*", "/", "//", "%"), 6),
    **dict.fromkeys(("%%", "%/%", "%in%"), 7),
    ":": 8,
    **dict.fromkeys(("^", "**"), 10),
}


def parse_syntax(text: str, precedence: Mapping[str, int] = PRECEDENCE) -> ast.expr:
    """Parse one side of a formula, or one expression.

    `a:b` becomes an `ast.Slice`, `a || b` an `ast.BoolOp`, `{a}` an `ast.Set` and `!a` a call of the function "!".
    """
    parser = _Parser(text, precedence)
    tree = parser.parse_expression()
    parser.expect_token("")
    return tree


def get_column_name(name: ast.Name) -> str:
    return name.id.removeprefix("`").removesuffix("`")


def is_bracketed(tree: ast.expr) -> bool:
    return hasattr(tree, "is_bracketed")


class _Parser:
    """Precedence climbing over a list of (kind, text) tokens, which ends with an empty token."""

    def __init__(self, text: str, precedence: Mapping[str, int]) -> None:
        self.text, self.precedence = text.strip(), precedence
        self.tokens = [*((match.lastgroup, match[0]) for match in _TOKEN.finditer(text)), ("symbol", "")]
        self.index = self.bracket_depth = self.recursion_depth = 0

    @property
    def next_text(self) -> str:
        return self.tokens[self.index][1]

    def expect_token(self, expected: str) -> None:
        if not self._accept_token(expected):
            raise self._make_syntax_error()

    def parse_expression(self, min_precedence: int = 0) -> ast.expr:
        self.recursion_depth += 1
        if self.recursion_depth > MAX_RECURSION_DEPTH or self.bracket_depth > MAX_BRACKET_DEPTH:
            raise ModelError(f"A formula cannot nest brackets or signs beyond the limit of {MAX_BRACKET_DEPTH} levels.")
        left = self._parse_operand()
        while (precedence := self.precedence.get(symbol := self.next_text, -1)) >= min_precedence:
            self.index += 1
            is_right_associative = _ARITHMETIC.get(symbol) is ast.Pow
            left = _make_binary_node(symbol, left, self.parse_expression(precedence + (not is_right_associative)))
            if precedence == self.precedence.get(self.next_text) == _COMPARISON_PRECEDENCE:
                raise ModelError(f"{self.text!r} chains two comparisons. Join them with &, as in (1 < x) & (x < 2).")
        self.recursion_depth -= 1
        return left

    def _accept_token(self, expected: str) -> bool:
        is_match = self.next_text == expected
        self.index += is_match
        return is_match

    def _parse_operand(self) -> ast.expr:
        kind, text = self.tokens[self.index]
        if kind == "symbol" and text not in ("+", "-", "!", *_CLOSING_BRACKETS):
            raise self._make_syntax_error()
        self.index += 1
        if text in ("+", "-"):
            return ast.UnaryOp(ast.UAdd() if text == "+" else ast.USub(), self.parse_expression(_SIGN_PRECEDENCE))
        if text == "!":
            return ast.Call(ast.Name("!"), [self.parse_expression(_NOT_PRECEDENCE)])
        if text in _CLOSING_BRACKETS:
            return self._parse_brackets(text)
        if text == "``":
            raise ModelError(f"The backticks in {self.text!r} must enclose the name of a column.")
        if text.startswith("`"):
            return ast.Name(text)
        if kind == "name":
            return ast.Call(ast.Name(text), *self._parse_arguments(")")) if self._accept_token("(") else ast.Name(text)
        try:
            return ast.Constant(ast.literal_eval(text.removesuffix("L")))
        except SyntaxError, ValueError:
            raise ModelError(f"{text!r} in {self.text!r} is not a valid number or string.") from None

    def _parse_brackets(self, opening: str) -> ast.expr:
        items, keywords = self._parse_arguments(_CLOSING_BRACKETS[opening])
        if keywords or (opening != "[" and not items):
            raise ModelError(
                f"The brackets in {self.text!r} must enclose a term or an expression. For equality use ==."
            )
        if opening != "(":
            return ast.List(items) if opening == "[" else ast.Set(items)
        if len(items) > 1 or self.tokens[self.index - 2][1] == ",":
            return ast.Tuple(items)
        vars(items[0])["is_bracketed"] = True
        return items[0]

    def _parse_arguments(self, closing: str) -> tuple[list[ast.expr], list[ast.keyword]]:
        arguments, keywords = [], []
        self.bracket_depth += 1
        while not self._accept_token(closing):
            kind, text = self.tokens[self.index]
            if kind == "name" and self.tokens[self.index + 1][1] == "=":
                self.index += 2
                keywords.append(ast.keyword(text, self.parse_expression()))
            else:
                arguments.append(self.parse_expression())
            if self.next_text != closing:
                self.expect_token(",")
        self.bracket_depth -= 1
        return arguments, keywords

    def _make_syntax_error(self) -> ModelError:
        token = self.next_text
        if token in ("`", '"', "'", *_CLOSING_BRACKETS.values()) or (not token and self.bracket_depth):
            return ModelError(f"The brackets or quotes in {self.text!r} do not match, or a term is missing.")
        return ModelError(
            f"{self.text!r} cannot be read at {repr(token) if token else 'its end'}. Join terms by + : or *, and put "
            "backticks around a column name that has spaces or symbols."
        )


def _make_binary_node(symbol: str, left: ast.expr, right: ast.expr) -> ast.expr:
    if symbol in _ARITHMETIC:
        return ast.BinOp(left, _ARITHMETIC[symbol](), right)
    if symbol == ":":
        return ast.Slice(left, right)
    if symbol == "||":
        return ast.BoolOp(ast.Or(), [left, right])
    return ast.Compare(left, [_COMPARISONS.get(symbol, ast.In)()], [right])
