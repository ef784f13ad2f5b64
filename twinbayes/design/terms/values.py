"""From Python's syntax tree of one factor, such as log(x + 1) or C(g, Sum), to that factor."""

import ast
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from twinbayes.common.errors import InputError
from twinbayes.design import bases
from twinbayes.design.bases.borrowed import BSplines, CubicSplines, Scale
from twinbayes.design.terms.allowed import FUNCTIONS
from twinbayes.design.terms.expressions import Code, Column, Expansion, Expression
from twinbayes.design.terms.factors import Factor
from twinbayes.design.terms.interpreter import function_name, run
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
_ALIAS = re.compile(r"_name\d+_")


def called(node: object) -> str | None:
    """The function that a node calls with at least one argument, if it does."""
    return function_name(node.func) if isinstance(node, ast.Call) and node.args else None


def _is_basis(node: Any) -> bool:
    """tanh(x) is NumPy's function, and tanh(x, 8) the basis."""
    name = called(node)
    return name in BASES and not (name in FUNCTIONS and len(node.args) == 1 and not node.keywords)


class ValueReader:
    """Reads the factors of one formula on one table.

    A quoted name is hidden behind an alias first, so that no name from a table is ever parsed.
    """

    def __init__(self, names: Names) -> None:
        self.names = names
        self._hidden: dict[str, str] = {}

    def hide(self, name: str) -> str:
        """An alias for a column's name."""
        alias = f"_name{len(self._hidden)}_"
        self._hidden[alias] = name
        return alias

    def revealed(self, word: str) -> str:
        """The column's name that a word stands for."""
        return self._hidden.get(word, word)

    def restore(self, text: str) -> str:
        """Text with each alias written as the user would."""
        return _ALIAS.sub(lambda alias: quoted(self.revealed(alias[0])), text)

    def name(self, node: ast.AST) -> str:
        return self.restore(ast.unparse(node))

    def factor(self, node: Any, kind: Kind | None = None) -> Factor:
        if called(node) != "C":
            return Factor(self.expression(node, kind))
        declare = partial(Factor.declare, self.name(node), self.expression(node.args[0], Kind.TEXT))
        return self.construct(declare, node)

    def construct[T](self, constructor: Callable[..., T], call: ast.Call) -> T:
        """`constructor`, given the call's arguments after the first."""
        rest = ast.Call(ast.Name("_make_"), call.args[1:], call.keywords)
        made: T = run(ast.unparse(rest), self.name(call), {"_make_": constructor})
        return made

    def expression(self, node: Any, kind: Kind | None, local: bool = False) -> Expression:
        """A value. A column is read as `kind`, and if `local`, its times are kept as written."""
        name = self.name(node)
        if column := self.column_in(node):
            return Column(name, Use(column, kind, local))
        if _is_basis(node):
            basis = self.construct(BASES[node.func.id], node)
            return Expansion(name, basis, self.expression(node.args[0], Kind.NUMBER))
        local = any(isinstance(n, ast.Attribute) and n.attr == "dt" for n in ast.walk(node))
        variables: dict[str, Expression] = {}
        source = ast.unparse(self._with_variables(node, variables, local))
        if not variables:
            raise InputError(f"{name} uses no column of the table")
        return Code(name, source, variables)

    def column_in(self, node: ast.AST) -> str | None:
        """The column that a node names. A dotted name, as R writes them, may be one."""
        if isinstance(node, ast.Attribute):
            return self.names.find(text) if self.names.like(text := ast.unparse(node)) else None
        if not isinstance(node, ast.Name) or (node.id in FUNCTIONS and node.id not in self.names):
            return None
        return self.names.find(self.revealed(node.id))

    def _with_variables(self, node: Any, variables: dict[str, Expression], local: bool) -> Any:
        """A copy of the node, with a variable in place of each column and each basis."""
        if isinstance(node, list):
            return [self._with_variables(item, variables, local) for item in node]
        if not isinstance(node, ast.AST):
            return node
        if _is_basis(node) or self.column_in(node):
            alias = f"_value{len(variables)}_"
            variables[alias] = self.expression(node, None, local)
            return ast.Name(alias)
        if function_name(node):
            return node
        fields = dict(ast.iter_fields(node))
        function = fields.pop("func") if isinstance(fields.get("func"), ast.Name) else None
        if function and function.id not in FUNCTIONS:
            raise self._unknown(function.id)
        fields = {key: self._with_variables(item, variables, local) for key, item in fields.items()}
        return type(node)(**fields, **{"func": function} if function else {})

    def _unknown(self, function: str) -> InputError:
        if function in ("s", "offset", "C"):
            return InputError(f"{function}() needs a column, and cannot stand inside other code")
        known = listed([*BASES, "s", "offset", "C", "I", "log", "exp", "sqrt", "np.*"], 30)
        return InputError(f"{self.restore(function)}() cannot be used; a formula knows {known}")
