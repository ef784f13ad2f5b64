"""Text such as "a - 2*b" as a linear function of a regression's unknowns.

The text is parsed into a syntax tree, and the tree is read. Nothing is ever evaluated.
"""

import ast
import math
import re
from collections.abc import Mapping
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np
from scipy import sparse

from twinbayes.analytic.linear.functions import LinearFunctions
from twinbayes.common.errors import InputError
from twinbayes.problems.regression.problem import Regression

#: The most characters in a combination.
MAX_LENGTH = 20_000
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


class Unknown(NamedTuple):
    """A place in `LinearFunctions`: part 0 is the constant, 1 the intercept, 2 the weights, and
    each later part is a group term."""

    part: int
    place: int = 0


CONSTANT, INTERCEPT = Unknown(0), Unknown(1)
type Sum = dict[Unknown, float]


def read_combination(text: str, problem: Regression) -> LinearFunctions:
    """The one linear function that the text states, with shape ()."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"a contrast has at most {MAX_LENGTH:,} characters, not {len(text):,}")
    source, unknowns = _with_placeholders(text, _unknowns(problem))
    try:
        total = _read(ast.parse(source, mode="eval").body, unknowns)
    except (SyntaxError, RecursionError, MemoryError, OverflowError, ZeroDivisionError):
        total = {}
    if not total.keys() - {CONSTANT} or not all(map(math.isfinite, total.values())):
        raise InputError(
            f"the contrast {text[:80]!r} is not a linear combination of weights, "
            'such as "a - 2*b" or "(a + b)/2 - c"'
        )
    design = problem.design
    sizes = [1, 1, design.width, *(len(t.levels) * len(t.effects) for t in design.group_terms)]
    parts = [np.zeros((1, size)) for size in sizes]
    for (part, index), factor in total.items():
        parts[part][0, index] = factor
    groups = tuple(map(sparse.csr_array, parts[3:]))
    return LinearFunctions(parts[0].reshape(()), parts[1][0], parts[2], groups)


def _unknowns(problem: Regression) -> dict[str, Unknown]:
    """Each unknown by its column's name, and by its label in a summary."""
    found = {"intercept": INTERCEPT} if problem.intercept else {}
    for part, term in enumerate(problem.design.group_terms, 3):
        labels = (f"{name}[{level}]" for level in term.levels for name in term.names)
        found |= {label: Unknown(part, index) for index, label in enumerate(labels)}
    for index, name in enumerate(problem.names):
        found[name] = found[f"weights[{name}]"] = Unknown(2, index)
    return found


def _with_placeholders(text: str, known: Mapping[str, Unknown]) -> tuple[str, dict[str, Unknown]]:
    """The text with an identifier in place of each name, since names such as a[T.b]:x are not
    Python. The longest name that fits is taken; backticks settle any doubt."""
    # A formula's I(x**2) is named I(x ** 2), and either spelling will do.
    spellings = {name.replace(" ", ""): unknown for name, unknown in known.items()} | {**known}
    present = [name for name in spellings if name in text and not re.fullmatch(_NUMBER, name)]
    names = "|".join(map(re.escape, sorted(present, key=len, reverse=True))) or "(?!)"
    token = re.compile(
        rf"(?P<name>{names})(?![\w.\[:|(])|`(?P<quoted>[^`]*)`|(?P<plain>{_NUMBER}|[-+*/()])"
        r"|(?P<other>(?:\[[^]]*\]|[^-+*/()\s])+)"
    )
    words, unknowns = [], dict[str, Unknown]()
    for match in token.finditer(text):
        name = match[match.lastgroup or 0]
        if match["plain"]:
            words.append(name)
        elif name in spellings:
            words.append(f"w{len(unknowns)}")
            unknowns[words[-1]] = spellings[name]
        else:
            raise _no_such_weight(name, [key for key in known if not key.startswith("weights[")])
    return " ".join(words), unknowns


def _no_such_weight(name: str, names: list[str]) -> InputError:
    close = [other for other in names if other.startswith(f"{name}[")]
    close = close or get_close_matches(name, names[:5000]) or names
    listed = ", ".join(map(repr, close[:12])) + ", ..." * (len(close) > 12)
    return InputError(f"the contrast names {name[:80]!r}, which is not a weight; there is {listed}")


def _read(node: ast.expr, unknowns: Mapping[str, Unknown]) -> Sum:
    """The factor of each unknown. Anything that is not linear is a SyntaxError."""
    match node:
        case ast.Name(id=name):
            return {unknowns[name]: 1.0}
        case ast.Constant(value=int() | float() as value):
            return {CONSTANT: float(value)}
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign):
            return _times(_read(node.operand, unknowns), -1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(op=operator):
            left, right = _read(node.left, unknowns), _read(node.right, unknowns)
            match operator:
                case ast.Add() | ast.Sub():
                    right = _times(right, -1 if isinstance(operator, ast.Sub) else 1)
                    return left | {key: left.get(key, 0) + value for key, value in right.items()}
                case ast.Mult() if left.keys() == {CONSTANT}:
                    return _times(right, left[CONSTANT])
                case ast.Mult() if right.keys() == {CONSTANT}:
                    return _times(left, right[CONSTANT])
                case ast.Div() if right.keys() == {CONSTANT}:
                    return _times(left, 1 / right[CONSTANT])
    raise SyntaxError


def _times(total: Sum, factor: float) -> Sum:
    return {key: factor * value for key, value in total.items()}
