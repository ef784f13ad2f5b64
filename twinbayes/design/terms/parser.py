"""From the text of a formula to its terms."""

import ast
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser.types import Token

from twinbayes.common.errors import InputError
from twinbayes.design.terms.algebra import BARS, Algebra, Keys, Node, symbol_of, syntax_tree
from twinbayes.design.terms.expressions import Column, Expression
from twinbayes.design.terms.factors import Factor, Term, term_name
from twinbayes.design.terms.groupings import Grouping, VaryingEffects
from twinbayes.design.terms.model import ModelTerms, uses_of
from twinbayes.design.terms.smooths import SmoothTerm
from twinbayes.design.terms.tokens import as_python, sides
from twinbayes.design.terms.values import ValueReader, called
from twinbayes.io.frames import Names, quoted
from twinbayes.io.spellings import Kind
from twinbayes.io.table import Use

#: What a key in the algebra stands for. Only a factor can be part of an interaction.
type _Item = Factor | SmoothTerm | VaryingEffects | Expression

MAX_DEPTH = 200


def parse(formula: str, names: Names, reserved: Iterable[str | None] = ()) -> ModelTerms:
    """The terms of a formula.

    Args:
        formula: Such as "y ~ a * b + s(x) + (1 | g)".
        names: The table's columns.
        reserved: Columns that "." leaves out, as it does the response, groups and offsets.
    """
    if max(accumulate((sign == "(") - (sign == ")") for sign in formula), default=0) > MAX_DEPTH:
        raise InputError(f"the formula is nested too deeply: the limit is {MAX_DEPTH} brackets")
    parser = _Parser(names, reserved)
    try:
        return parser.parse(formula)
    except (FormulaicError, SyntaxError) as error:
        cause = parser.values.restore(str(getattr(error, "msg", error)).splitlines()[0])
        problem = f"cannot read the formula {formula!r}: {cause.rstrip('.')}"
    except (RecursionError, MemoryError):
        problem = "the formula is nested too deeply to read"
    except InputError as error:
        problem = str(error)
    bare = [name for name in names.all if name in formula and quoted(name) not in formula]
    hint = f". Write a name like {bare[0]!r} between backticks: {quoted(bare[0])}" if bare else ""
    raise InputError(problem + hint)


class _Parser:
    def __init__(self, names: Names, reserved: Iterable[str | None]) -> None:
        self.names, self.reserved, self.values = names, set(reserved), ValueReader(names)
        self.items: dict[str, _Item] = {}
        self.keys: dict[object, str] = {}
        self.groupings: dict[frozenset[str], Grouping] = {}
        self.algebra = Algebra(self._leaf, self.values.restore)
        #: The terms that "." stands for.
        self.dot: list[Keys] = []

    def parse(self, formula: str) -> ModelTerms:
        left, right = sides(formula, self.values)
        response = self.items[self._factor(as_python(left, self.values))]
        assert isinstance(response, Factor)
        tree = syntax_tree(right)
        if any(token.token == "." for token in right):
            # A first reading finds the groups and offsets, whose columns "." leaves out.
            self.algebra.expand(tree)
            taken = [response.expression, *self._of_type(Expression, self.items.values())]
            taken += [part for grouping in self.groupings.values() for part in grouping.parts]
            self.reserved |= {use.name for use in uses_of(taken)}
            free = (name for name in self.names.all if name not in self.reserved)
            self.dot = [(self._column(name),) for name in free]
        terms, intercept = self.algebra.expand(tree)
        return self._model(response, intercept, [[self.items[k] for k in keys] for keys in terms])

    def _key(self, identity: object, make: Callable[[], _Item]) -> str:
        """The key of an item, which is made if it is the first of its identity."""
        if identity not in self.keys:
            item = make()
            self.keys[identity] = key = str(len(self.keys))
            self.items[key] = item
        return self.keys[identity]

    def _column(self, typed: str) -> str:
        found = self.names.find(typed)
        return self._key(found, lambda: Factor(Column(typed, Use(found))))

    def _factor(self, node: ast.expr | str) -> str:
        if isinstance(node, str):
            return self._column(node)
        if isinstance(node, ast.Name | ast.Attribute) and self.values.column_in(node):
            return self._column(self.values.revealed(ast.unparse(node)))
        return self._key((self.values.name(node),), partial(self.values.factor, node))

    def _leaf(self, node: Node) -> Sequence[Keys]:
        if symbol_of(node) in BARS:
            return self._varying(node.args[0], node.args[1], correlated=symbol_of(node) == "|")
        if node.kind is Token.Kind.VALUE:
            return self.dot
        code: Any = as_python(node, self.values)
        if called(code) == "s":
            return self._smooth(code)
        if called(code) == "offset":
            if len(code.args) > 1 or code.keywords:
                raise InputError("offset() takes one value, as in offset(log(exposure))")
            make = partial(self.values.expression, code.args[0], Kind.NUMBER)
            return [(self._key(("offset", self.values.name(code)), make),)]
        return [(self._factor(code),)]

    def _smooth(self, call: ast.Call) -> list[Keys]:
        """s(x) is x and its wiggles; s(x, by=g) is x * g and the wiggles of each level."""
        options = {option.arg: option.value for option in call.keywords}
        if len(call.args) > 1 or options.keys() - {"k", "by"}:
            raise InputError(
                f"{self.values.name(call)} cannot be used: a smooth takes one value, k= and by=, "
                "as in s(x, k=30, by=g)"
            )
        x, by = self._factor(call.args[0]), options.pop("by", None)
        keys = [x] if by is None else [x, self._factor(by)]
        factors = self._of_type(Factor, [self.items[key] for key in keys])
        if by is not None:
            factors[1].splits_smooth = True
            if isinstance(column := factors[1].expression, Column):
                column.use = Use(column.use.name, Kind.TEXT)
        settings = ast.Call(call.func, call.args, [k for k in call.keywords if k.arg == "k"])
        make = partial(self.values.construct, partial(SmoothTerm, *factors), settings)
        smooth = self._key(("smooth", self.values.name(call)), make)
        return [*((key,) for key in keys), tuple(keys), (smooth,)]

    def _varying(self, left: Node, right: Node, correlated: bool) -> list[Keys]:
        """(x | a/b) is (x | a) + (x | a:b)."""
        slopes, intercept = self.algebra.expand(left)
        terms = tuple(map(self._factors, slopes))
        if not (levels := self.algebra.expand(right)[0]):
            raise InputError("a group term needs a column after its |, as in (1 | g)")
        keys = []
        for parts in levels:
            grouping = self.groupings.setdefault(frozenset(parts), self._grouping(parts))
            identity = grouping, intercept, frozenset(slopes), correlated
            make = partial(VaryingEffects, grouping, intercept, terms, correlated)
            keys.append((self._key(identity, make),))
        return list(keys)

    def _grouping(self, keys: Keys) -> Grouping:
        factors = self._factors(keys)
        parts = [
            Column(part.name, Use(part.use.name, Kind.TEXT)) if isinstance(part, Column) else part
            for part in (factor.expression for factor in factors)
        ]
        return Grouping(term_name(factors), parts)

    def _factors(self, keys: Keys) -> Term:
        factors = self._of_type(Factor, [self.items[key] for key in keys])
        if len(factors) < len(keys):
            raise InputError("a smooth, an offset or a group term cannot be inside a group term")
        return tuple(factors)

    @staticmethod
    def _of_type(kind: type, items: Iterable[_Item]) -> list[Any]:
        return [item for item in items if isinstance(item, kind)]

    def _model(self, response: Factor, intercept: bool, terms: list[list[_Item]]) -> ModelTerms:
        crossed = [item for term in terms if len(term) > 1 for item in term]
        if not all(isinstance(item, Factor) for item in crossed):
            raise InputError(
                "a smooth, an offset or a group term cannot be part of an interaction. For a "
                "curve in each level write s(x, by=g), and for a slope in each group, (x | g)"
            )
        alone = [term[0] for term in terms]
        ordinary: list[Any] = [tuple(term) for term in terms if isinstance(term[0], Factor)]
        smooths, offsets = self._of_type(SmoothTerm, alone), self._of_type(Expression, alone)
        if len(offsets) < len(self._of_type(Expression, self.items.values())):
            raise InputError("an offset cannot be subtracted; write + offset(-x)")
        for (name, _), count in Counter((s.name, s.by) for s in smooths).items():
            if count > 1:
                raise InputError(f"{name} is in the formula {count} times; keep one")
        if response.declared:
            raise InputError(f"the response {response.name} must be one number for each row")
        value = response.expression
        if isinstance(value, Column):
            value = Column(value.name, Use(value.use.name, Kind.NUMBER))
        varying = self._of_type(VaryingEffects, alone)
        model = ModelTerms(value, intercept, ordinary, smooths, varying, offsets)
        if response in model.factors():
            raise InputError(f"{response.name!r} is the response, so it cannot be a predictor too")
        return model
