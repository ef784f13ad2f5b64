"""From the text of a formula to its terms."""

import ast
import keyword
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser.algos import tokenize
from formulaic.parser.types import Token

from twinbayes.common.errors import InputError
from twinbayes.design.terms.algebra import BARS, Algebra, Keys, Node, symbol_of, syntax_tree
from twinbayes.design.terms.expressions import Column, Expression
from twinbayes.design.terms.factors import Factor, Term, term_name
from twinbayes.design.terms.groupings import Grouping, VaryingEffects
from twinbayes.design.terms.interpreter import require_syntax
from twinbayes.design.terms.model import ModelTerms, uses_of
from twinbayes.design.terms.smooths import SmoothTerm
from twinbayes.design.terms.values import ValueReader, called
from twinbayes.io.frames import Names, quoted
from twinbayes.io.spellings import Kind
from twinbayes.io.table import Use

_STRING = r""""[^"]*"|'[^']*'"""
_QUOTED = re.compile(rf"`([^`]*)`|\bQ\(\s*({_STRING})\s*\)|{_STRING}|(?<![\w.])\w+")
_EXAMPLE = "a formula looks like 'y ~ a + b'"

#: What a key in the algebra stands for. Only a factor can be part of an interaction.
type _Item = Factor | SmoothTerm | VaryingEffects | Expression


def parse(formula: str, names: Names, reserved: Iterable[str | None] = ()) -> ModelTerms:
    """The terms of a formula.

    Args:
        formula: Such as "y ~ a * b + s(x) + (1 | g)".
        names: The table's columns.
        reserved: Columns that "." leaves out, as it does the response, groups and offsets.
    """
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
        left, right = self._sides(formula)
        response = self.items[self._factor(self._python(left))]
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

    def _sides(self, formula: str) -> tuple[Token, list[Token]]:
        """The response, and the tokens after the ~."""
        tokens = self._tokens(formula)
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

    def _tokens(self, formula: str) -> list[Token]:
        """Formulaic's tokens, with f(x).abs(), 1e3 and the -1 of x^-1 each made into one."""
        tokens: list[Token] = []
        for token in tokenize(_QUOTED.sub(self._hide, formula.replace("～", "~"))):
            text, last = token.token, tokens[-1] if tokens else Token()
            if last.kind is Token.Kind.PYTHON and re.match(r"\.\w", text):
                token = Token(f"({tokens.pop().token}){text}", kind="python")
            elif re.fullmatch(r"[\d.]+(e\d+)?", text) and not self.names.like(text):
                negative = re.fullmatch(r"([*^/:]+)-", last.token)
                if negative and last.kind is Token.Kind.OPERATOR:
                    tokens[-1], text = Token(negative[1], kind="operator"), f"-{text}"
                token = Token(text, kind="value")
            tokens.append(token)
        return tokens

    def _hide(self, match: re.Match[str]) -> str:
        """An alias for a quoted name, or for a column named like a keyword of Python."""
        name = match[1] if match[2] is None else match[2][1:-1]
        if name is None and not (keyword.iskeyword(match[0]) and match[0] in self.names):
            return match[0]
        return self.values.hide(match[0] if name is None else name)

    def _python(self, token: Token) -> ast.expr | str:
        """The syntax tree of a token; or its text, if it is the name of a column."""
        text = token.token
        if token.kind is Token.Kind.NAME:
            owner = self.values.revealed(text.partition(".")[0])
            if "." not in text or self.names.like(text) or not self.names.like(owner):
                return self.values.revealed(text)
        # As in R, ^ is a power.
        text = re.sub(rf"({_STRING})|\^", lambda match: match[1] or "**", text)
        node = ast.parse(text.strip(), mode="eval").body
        require_syntax(node, self.values.name(node))
        return node

    def _key(self, identity: object, make: Any) -> str:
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
        code: Any = self._python(node)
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
