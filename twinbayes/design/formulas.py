"""From the text of a formula to its terms.

Formulaic does the algebra of terms. It sees each column and each piece of code only under an
alias, so no name from a table is ever parsed.
"""

import ast
import keyword
import re
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

from formulaic import Formula
from formulaic.errors import FormulaicError
from formulaic.parser.algos import tokenize
from formulaic.parser.types import Token

from twinbayes.common.errors import InputError
from twinbayes.design import bases
from twinbayes.design.bases.borrowed import BSplines, CubicSplines, Scale
from twinbayes.design.expressions import FUNCTIONS, Code, Column, Expansion, Expression, run
from twinbayes.design.factors import Factor
from twinbayes.io.frames import Names, listed, quoted
from twinbayes.io.spellings import Kind
from twinbayes.io.table import Use

BASES: dict[str, Any] = {
    "poly": bases.Polynomial,
    "spline": bases.Spline,
    "radial": bases.Radial,
    "logistic": bases.Logistic,
    "tanh": bases.Tanh,
    "fourier": bases.Fourier,
    "wavelet": bases.Wavelet,
    "bs": BSplines,
    "cr": CubicSplines,
    "cs": CubicSplines,
    "cc": partial(CubicSplines, cyclic=True),
    "scale": Scale,
    "center": partial(Scale, scale=False),
    "standardize": partial(Scale, ddof=0),
}
_STRING = r""""[^"]*"|'[^']*'"""
_QUOTED = re.compile(rf"`([^`]*)`|\bQ\(\s*({_STRING})\s*\)|{_STRING}|(?<![\w.])\w+")
_ALIAS = re.compile(r"_(?:name|factor)\d+_")
_EXAMPLE = "a formula looks like 'y ~ a + b'"


class Terms(NamedTuple):
    response: Factor
    terms: list[tuple[Factor, ...]]
    intercept: bool


def parse(formula: str, names: Names, reserved: Iterable[str | None] = ()) -> Terms:
    """The terms of a formula on a table. "." is every column but the response's and `reserved`."""
    parser = _Parser(names)
    try:
        return parser.parse(formula, reserved)
    except (FormulaicError, SyntaxError) as error:
        cause = parser.restore(str(getattr(error, "msg", error)).splitlines()[0]).rstrip(".")
        problem = f"cannot read the formula {formula!r}: {cause}"
    except InputError as error:
        problem = str(error)
    bare = [name for name in names.all if name in formula and quoted(name) not in formula]
    hint = f". Write a name like {bare[0]!r} between backticks: {quoted(bare[0])}" if bare else ""
    raise InputError(problem + hint)


class _Parser:
    def __init__(self, names: Names) -> None:
        self.names = names
        self.typed: dict[str, str] = {}
        self.factors: dict[str, Factor] = {}
        self.aliases: dict[object, str] = {}

    def parse(self, formula: str, reserved: Iterable[str | None]) -> Terms:
        tokens = list(tokenize(_QUOTED.sub(self._hide, formula.replace("～", "~"))))
        words = [self._word(token) for token in tokens]
        left, tilde, right = " ".join(words).partition("~")
        if not tilde or left.strip() not in self.factors or "~" in right or "|" in right:
            raise InputError(
                f"{_EXAMPLE}, with one response, one ~ and no |, which {formula!r} does not. "
                "Arithmetic goes inside I(), as in 'I(y / n) ~ a'"
            )
        if power := re.search(r"(_factor\d+_) (?:\^|\*\*) (\d+)", right):
            wanted = f"I({self.restore(power[1])}**{power[2]})"
            raise InputError(f"in a formula, a power crosses terms; for arithmetic write {wanted}")
        response = self._response(self.factors[left.strip()])
        taken = {*reserved, *(use.name for use in response.expression.uses())}
        others = [name for name in self.names.all if name not in taken] if "." in words else []
        terms, intercept = self._terms(right, [self._column(name, name) for name in others])
        if any(self.factors[left.strip()] in term for term in terms):
            raise InputError(f"{response.name!r} is the response, so it cannot be a predictor too")
        return Terms(response, terms, intercept)

    def _terms(self, right: str, dot: list[str]) -> tuple[list[tuple[Factor, ...]], bool]:
        if not right.strip():
            raise InputError(f"{_EXAMPLE}; for the intercept alone write 'y ~ 1'")
        summed = [word.strip() for word in right.split("+")]
        if all(word in self.factors or word in (".", "1") for word in summed):
            # A plain sum needs no algebra, whose time grows with the square of the terms.
            aliases = (alias for word in summed for alias in (dot if word == "." else [word]))
            return [(self.factors[a],) for a in dict.fromkeys(aliases) if a != "1"], True
        context = {"__formulaic_variables_available__": dot}
        parsed = [[f.expr for f in term.factors] for term in Formula(right, _context=context)]
        terms = [[alias for alias in term if alias != "1"] for term in parsed]
        if numbers := [alias for term in terms for alias in term if alias not in self.factors]:
            raise InputError(f"{numbers[0]} cannot be a term; arithmetic goes inside I()")
        return [tuple(self.factors[a] for a in term) for term in terms if term], [] in terms

    def _response(self, factor: Factor) -> Factor:
        expression = factor.expression
        if isinstance(expression, Column) and not factor.insisted:
            return Factor(Column(expression.name, Use(expression.use.name, Kind.NUMBER)))
        return factor

    def _hide(self, match: re.Match[str]) -> str:
        """An alias for a quoted name, or for a column named like a keyword of Python."""
        name = match[1] if match[2] is None else match[2][1:-1]
        if name is None and not (keyword.iskeyword(match[0]) and match[0] in self.names):
            return match[0]
        alias = f"_name{len(self.typed)}_"
        self.typed[alias] = match[0] if name is None else name
        return alias

    def restore(self, text: str) -> str:
        def typed(alias: re.Match[str]) -> str:
            factor = self.factors.get(alias[0])
            return factor.name if factor else quoted(self.typed.get(alias[0], alias[0]))

        return _ALIAS.sub(typed, text)

    def _word(self, token: Token) -> str:
        text = token.token
        if token.kind is Token.Kind.NAME:
            name = self.typed.get(text, text)
            return self._column(name, name)
        if token.kind is not Token.Kind.PYTHON:
            return "%in%" if text == "in" else str(text)
        # As in R, ^ is a power.
        text = re.sub(rf"({_STRING})|\^", lambda match: match[1] or "**", text)
        node = ast.parse(text.strip(), mode="eval").body
        name = self.restore(ast.unparse(node))
        if (name,) not in self.aliases:
            self._add((name,), self._factor(node, name))
        return self.aliases[name,]

    def _add(self, key: object, factor: Factor) -> None:
        self.aliases[key] = f"_factor{len(self.factors)}_"
        self.factors[self.aliases[key]] = factor

    def _column(self, typed: str, name: str) -> str:
        found = self.names.find(name)
        if found not in self.aliases:
            self._add(found, Factor(Column(typed, Use(found))))
        return self.aliases[found]

    def _factor(self, node: ast.expr, name: str) -> Factor:
        if not (isinstance(node, ast.Call) and ast.unparse(node.func) == "C" and node.args):
            return Factor(self._expression(node, None))
        expression = self._expression(node.args[0], Kind.TEXT)
        return self._construct(partial(Factor.category, name, expression), node)  # type: ignore[no-any-return]

    def _construct(self, constructor: Any, call: ast.Call) -> Any:
        """`constructor`, given the call's arguments after the first."""
        rest = ast.Call(ast.Name("_make_"), call.args[1:], call.keywords)
        return run(ast.unparse(rest), self.restore(ast.unparse(call)), {"_make_": constructor})

    def _expression(self, node: ast.expr, kind: Kind | None) -> Expression:
        name = self.restore(ast.unparse(node))
        if column := self._column_in(node):
            return Column(name, Use(column, kind))
        if _is_basis(node):
            assert isinstance(node, ast.Call)
            basis = self._construct(BASES[ast.unparse(node.func)], node)
            return Expansion(name, basis, self._expression(node.args[0], Kind.NUMBER))
        variables: dict[str, Expression] = {}
        source = ast.unparse(self._with_variables(node, variables))
        if not variables:
            raise InputError(f"{name} uses no column of the table")
        return Code(name, source, variables)

    def _column_in(self, node: ast.AST) -> str | None:
        """The column that a node names. A dotted name, as R writes them, may be one."""
        if not isinstance(node, ast.Name | ast.Attribute):
            return None
        text = ast.unparse(node)
        if isinstance(node, ast.Attribute):
            return self.names.find(text) if self.names.like(text) else None
        if text in FUNCTIONS and text not in self.names:
            return None
        return self.names.find(self.typed.get(text, text))

    def _with_variables(self, node: Any, variables: dict[str, Expression]) -> Any:
        """The node, with a variable in place of each column and each basis."""
        if _is_basis(node) or self._column_in(node):
            alias = f"_value{len(variables)}_"
            variables[alias] = self._expression(node, None)
            return ast.Name(alias)
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "np":
            return node
        for field, child in ast.iter_fields(node):
            if field == "func" and isinstance(child, ast.Name):
                if child.id not in FUNCTIONS:
                    known = listed([*BASES, "C", "I", "log", "exp", "sqrt", "any of np.*"], 30)
                    called = self.restore(child.id)
                    raise InputError(f"{called}() cannot be used here; a formula knows {known}")
            elif isinstance(child, list):
                setattr(
                    node, field, [item and self._with_variables(item, variables) for item in child]
                )
            elif isinstance(child, ast.AST):
                setattr(node, field, self._with_variables(child, variables))
        return node


def _is_basis(node: ast.AST) -> bool:
    """tanh(x) is NumPy's function, and tanh(x, 8) the basis."""
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.args):
        return False
    alone = len(node.args) == 1 and not node.keywords
    return node.func.id in BASES and not (alone and node.func.id in FUNCTIONS)
