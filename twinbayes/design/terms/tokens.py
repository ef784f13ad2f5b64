"""The text of a formula as formulaic's tokens, with each quoted name hidden behind an alias."""

import ast
import keyword
import re
from functools import partial

from formulaic.parser.algos import tokenize
from formulaic.parser.types import Token

from twinbayes.common.errors import InputError
from twinbayes.design.terms.interpreter import require_syntax
from twinbayes.design.terms.values import ValueReader

_STRING = r""""[^"]*"|'[^']*'"""
_QUOTED = re.compile(rf"`([^`]*)`|\bQ\(\s*({_STRING})\s*\)|{_STRING}|(?<![\w.])\w+")
_EXAMPLE = "a formula looks like 'y ~ a + b'"


def sides(formula: str, values: ValueReader) -> tuple[Token, list[Token]]:
    """The response, and the tokens after the ~."""
    tokens = _tokens(formula, values)
    kinds = Token.Kind.NAME, Token.Kind.PYTHON
    tildes = sum(t.token.count("~") for t in tokens if t.kind is Token.Kind.OPERATOR)
    if tildes != 1 or tokens[0].kind not in kinds or not tokens[1].token.startswith("~"):
        raise InputError(
            f"{_EXAMPLE}, with one response and one ~, which {formula!r} does not. "
            "Arithmetic goes inside I(), as in 'I(y / n) ~ a'"
        )
    sign = tokens[1].token[1:]
    right = [Token(sign, kind="operator")] * bool(sign) + tokens[2:]
    if not right:
        raise InputError(f"{_EXAMPLE}; for the intercept alone write 'y ~ 1'")
    depth = 0
    for token in right:
        if token.token in ("[", "]"):
            raise InputError("in a formula, terms are grouped with ( ), not with [ ]")
        depth += (token.token == "(") - (token.token == ")")
        if token.kind is Token.Kind.OPERATOR and "|" in token.token and not depth:
            raise InputError("a group term needs its own brackets, as in 'y ~ x + (1 | g)'")
    return tokens[0], right


def _tokens(formula: str, values: ValueReader) -> list[Token]:
    """Formulaic's tokens, with f(x).abs(), 1e3 and the -1 of x^-1 each made into one."""
    tokens: list[Token] = []
    for token in tokenize(_QUOTED.sub(partial(_hide, values), formula.replace("～", "~"))):
        text, last = token.token, tokens[-1] if tokens else Token()
        if last.kind is Token.Kind.PYTHON and re.match(r"\.\w", text):
            token = Token(f"({tokens.pop().token}){text}", kind="python")
        elif re.fullmatch(r"[\d.]+(e\d+)?", text) and not values.names.like(text):
            negative = re.fullmatch(r"([*^/:]+)-", last.token)
            if negative and last.kind is Token.Kind.OPERATOR:
                tokens[-1], text = Token(negative[1], kind="operator"), f"-{text}"
            token = Token(text, kind="value")
        tokens.append(token)
    return tokens


def _hide(values: ValueReader, match: re.Match[str]) -> str:
    """An alias for a quoted name, or for a column named like a keyword of Python."""
    name = match[1] if match[2] is None else match[2][1:-1]
    if name is None and not (keyword.iskeyword(match[0]) and match[0] in values.names):
        return match[0]
    return values.hide(match[0] if name is None else name)


def as_python(token: Token, values: ValueReader) -> ast.expr | str:
    """The syntax tree of a token; or its text, if it is the name of a column."""
    text = token.token
    if token.kind is Token.Kind.NAME:
        owner = values.revealed(text.partition(".")[0])
        if "." not in text or values.names.like(text) or not values.names.like(owner):
            return values.revealed(text)
    # As in R, ^ is a power.
    text = re.sub(rf"({_STRING})|\^", lambda match: match[1] or "**", text)
    node = ast.parse(text.strip(), mode="eval").body
    require_syntax(node, values.name(node))
    return node
