"""The algebra of terms: a * b is a + b + a:b, and so on.

Formulaic parses the operators and applies them. This module adds what it lacks: lme4's bars, a
size limit that is checked before the work is done, and errors where arithmetic was meant, as in
x + x**2, which it would silently take for x.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

from formulaic.parser import DefaultOperatorResolver
from formulaic.parser.algos import tokens_to_ast
from formulaic.parser.types import Factor, Operator, OrderedSet, Term, Token

from twinbayes.common.errors import InputError

#: The most terms that crossing may give, and the most pairs of terms that one step may cross.
MAX_TERMS = 25_000
MAX_PAIRS = 100_000
BARS = "|", "||"

#: A token, or formulaic's node of an operator and its arguments.
type Node = Any
#: A term, as the keys of its factors. The intercept has none.
type Keys = tuple[str, ...]


class _Operators(DefaultOperatorResolver):  # type: ignore[misc]
    @cached_property
    def operators(self) -> list[Operator]:
        usual = [each for each in super().operators if each.symbol not in ("~", "|", ".")]
        return usual + [Operator(bar, arity=2, precedence=-50) for bar in BARS]


_OPERATORS = _Operators()
_CROSS = _OPERATORS.operator_table[":"][0].to_terms


def syntax_tree(tokens: Iterable[Token]) -> Node:
    return tokens_to_ast(tokens, _OPERATORS)


def symbol_of(node: Node) -> str | None:
    return None if isinstance(node, Token) else str(node.operator.symbol)


class _Arithmetic(Exception):
    """A step that changes no term, and so must have been meant as arithmetic."""


class Algebra:
    """Expands one formula's sums into terms.

    Args:
        leaf: The terms that a token, or a bar with its two sides, stands for.
        written: A token as the user wrote it.
    """

    def __init__(
        self, leaf: Callable[[Node], Sequence[Keys]], written: Callable[[str], str]
    ) -> None:
        self.leaf, self.written = leaf, written

    def expand(self, tree: Node) -> tuple[list[Keys], bool]:
        """The terms of a sum, lowest order first, and whether it keeps the intercept."""
        terms: dict[frozenset[str], Keys] = {frozenset(): ()}
        for adds, node in _summands(tree):
            found: Sequence[Keys] = [()]
            if isinstance(node, Token) and node.token in ("0", "1"):
                adds = adds == (node.token == "1")
            else:
                found = self._summand(node)
            for term in found:
                if adds:
                    terms.setdefault(frozenset(term), term)
                else:
                    terms.pop(frozenset(term), None)
        return sorted(filter(None, terms.values()), key=len), frozenset() in terms

    def _summand(self, node: Node) -> Sequence[Keys]:
        if isinstance(node, Token) and _is_number(node):
            raise InputError(f"{node.token} cannot be a term; arithmetic goes inside I()")
        if symbol_of(node) in (None, *BARS):
            return self.leaf(node)
        try:
            return [tuple(factor.expr for factor in term.factors) for term in self._terms(node)]
        except _Arithmetic:
            raise InputError(
                "in a formula, * and ** cross terms and - removes them, and a number cannot be "
                f"a term; for arithmetic write I({self._text(node)})"
            ) from None

    def _terms(self, node: Node) -> OrderedSet:
        symbol = symbol_of(node)
        if symbol is None and _is_number(node):
            if node.token != "1":
                raise _Arithmetic
            return OrderedSet([Term([])])
        if symbol in (None, *BARS):
            return OrderedSet(Term(map(Factor, keys)) for keys in self.leaf(node))
        if symbol in ("+", "-"):
            return self._sum(node)
        left = self._terms(node.args[0])
        if symbol in ("**", "^"):
            return self._power(node, left)
        right = self._terms(node.args[1])
        if not left or not right:
            return OrderedSet([*left, *right] if symbol != ":" else [])
        _require_few(len(left) * len(right), MAX_PAIRS)
        return _changed(node, node.operator.to_terms(left, right), left, right)

    def _sum(self, node: Node) -> OrderedSet:
        terms: dict[Term, None] = {}
        for adds, part in _summands(node):
            found = self._terms(part)
            if adds:
                terms |= dict.fromkeys(found)
            elif not any(term in terms for term in found) and not _has_dot(node):
                raise _Arithmetic
            else:
                terms = {term: None for term in terms if term not in found}
        return OrderedSet(terms)

    def _power(self, node: Node, terms: OrderedSet) -> OrderedSet:
        """Formulaic would list every tuple of terms; crossing step by step gives the same."""
        power = node.args[1]
        if not (isinstance(power, Token) and re.fullmatch("[1-9][0-9]{0,8}", power.token)):
            raise _Arithmetic
        crossed, steps = terms, min(int(power.token), len(terms)) - 1
        for _ in range(steps):
            _require_few(len(crossed) * len(terms), MAX_PAIRS)
            crossed = _CROSS(crossed, terms)
        return terms if steps == 0 and len(terms) > 1 else _changed(node, crossed, terms)

    def _text(self, node: Node, within: int = -100) -> str:
        """A tree as Python would write it."""
        if isinstance(node, Token):
            return self.written(node.token) if node.token[0] != "-" else f"({node.token})"
        level, symbol = node.operator.precedence, node.operator.symbol
        symbol = {"^": "**", ":": "*"}.get(symbol, symbol)
        *first, last = node.args
        gap = " " if first and symbol != "**" else ""
        left = self._text(first[0], level + (symbol == "**")) if first else ""
        text = f"{left}{gap}{symbol}{gap}{self._text(last, level + 1)}"
        return f"({text})" if level < within else text


def _summands(node: Node) -> list[tuple[bool, Node]]:
    """The parts of a sum from left to right, each with whether it is added or removed."""
    parts = []
    while node is not None and symbol_of(node) in ("+", "-"):
        adds, (*first, last) = symbol_of(node) == "+", node.args
        while symbol_of(last) in ("+", "-") and len(last.args) == 1:
            adds, last = adds == (symbol_of(last) == "+"), last.args[0]
        parts.append((adds, last))
        node = first[0] if first else None
    return (parts if node is None else [*parts, (True, node)])[::-1]


def _changed(node: Node, result: OrderedSet, *operands: OrderedSet) -> OrderedSet:
    """The result of a step, which must give a new term. With "." that depends on the table."""
    _require_few(len(result), MAX_TERMS)
    if all(any(term in each for each in operands) for term in result) and not _has_dot(node):
        raise _Arithmetic
    return result


def _has_dot(node: Node) -> bool:
    return node.token == "." if isinstance(node, Token) else any(map(_has_dot, node.args))


def _is_number(token: Token) -> bool:
    return token.kind is Token.Kind.VALUE and token.token != "."


def _require_few(count: int, most: int) -> None:
    if count > most:
        raise InputError(
            f"the formula crosses too many factors: the size limit is {MAX_TERMS:,} terms. "
            "(a + b + c)**2 keeps only the interactions of pairs"
        )
