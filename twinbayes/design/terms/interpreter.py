"""Code in a formula, worked out from its syntax tree.

Formulaic passes such code to `eval`, which would let a saved fit run anything. Here only
arithmetic, comparisons and the names in `allowed` have a meaning.
"""

import ast
import operator
from collections.abc import Callable, Container, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from twinbayes.common.errors import InputError
from twinbayes.design.terms.allowed import (
    ACROSS_ROWS,
    ARITHMETIC_METHODS,
    FUNCTIONS,
    METHODS,
    require_short,
)

_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_LOGIC: dict[type, Callable[..., Any]] = {
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.Invert: operator.invert,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_VALUES = ast.Constant, ast.List, ast.Tuple, ast.Set, ast.Dict, ast.Name, ast.Attribute
_STEPS = ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call, ast.keyword, ast.Subscript, ast.Slice
_SYNTAX = frozenset([*_VALUES, *_STEPS, *_ARITHMETIC, *_LOGIC, ast.Load])
_WORDS = ast.BoolOp, ast.Not, ast.In, ast.NotIn, ast.IfExp


def other_rows_error(name: str) -> InputError:
    return InputError(
        f"{name} depends on other rows, so it would change at prediction. Use center(x) or "
        "scale(x), which remember the training rows, or add it to the table as a column"
    )


def require_syntax(tree: ast.AST, name: str) -> None:
    """Refuse anything but values, operators and calls. `name` is the code as it was typed."""
    for node in ast.walk(tree):
        if isinstance(node, _WORDS) or (isinstance(node, ast.Compare) and len(node.ops) > 1):
            raise InputError(
                f"cannot work out {name}. For columns, write (a > 0) & (b > 0), a | b, ~a, "
                "a.isin([...]), a.between(low, high) or where(condition, a, b)"
            )
        if type(node) not in _SYNTAX:
            raise InputError(
                f"{name} cannot be used: code in a formula may hold only arithmetic, comparisons "
                "and calls. Add it to the table as a column"
            )


def function_name(node: ast.AST) -> str | None:
    """The name that a node would have in FUNCTIONS, such as "log" or "np.log"."""
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(ast.Name("np" | "contr" as module), name):
            return f"{module}.{name}"
        case ast.Attribute(ast.Attribute(ast.Name("np"), module), name):
            return f"np.{module}.{name}"
    return None


def _require_allowed(node: ast.AST, variables: Container[str], name: str) -> None:
    function = function_name(node)
    if function is not None and (function in FUNCTIONS or function in variables):
        return
    if isinstance(node, ast.Attribute) and node.attr in ACROSS_ROWS:
        raise other_rows_error(name)
    refused = function
    if not refused and isinstance(node, ast.Attribute) and node.attr not in METHODS:
        refused = f".{node.attr}"
    if refused:
        raise InputError(
            f"in {name}, {refused} cannot be used. A formula knows the functions of NumPy and the "
            "methods of a pandas Series that work row by row; add anything else as a column"
        )
    for child in ast.iter_child_nodes(node):
        _require_allowed(child, variables, name)


@lru_cache(maxsize=256)
def checked_tree(source: str, variables: tuple[str, ...], name: str) -> ast.expr:
    """The syntax tree of code that names only `variables` and what is allowed."""
    tree = ast.parse(source, mode="eval").body
    require_syntax(tree, name)
    _require_allowed(tree, variables, name)
    return tree


def is_elementwise(tree: ast.expr) -> bool:
    """Whether code has only operators and ufuncs, and so cannot look at other rows."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            called = function_name(node.func) or ""
            if called != "I" and not isinstance(FUNCTIONS.get(called), np.ufunc):
                return False
        elif isinstance(node, ast.Subscript) or (
            isinstance(node, ast.Attribute) and not function_name(node)
        ):
            return False
    return True


def run(source: str, name: str, scope: Mapping[str, Any]) -> Any:
    """The value of some code, given its variables. Every failure is an InputError."""
    tree = checked_tree(source, tuple(scope), name)
    try:
        with np.errstate(all="ignore"):
            return _value(tree, scope)
    except Exception as error:
        raise InputError(f"cannot work out {name}: {error}") from None


def _value(node: ast.expr | None, scope: Mapping[str, Any]) -> Any:
    if node is None:
        return None
    if function := function_name(node):
        return scope[function] if function in scope else FUNCTIONS[function]
    match node:
        case ast.Constant(constant):
            return constant
        case ast.List(items) | ast.Set(items):
            return [_value(item, scope) for item in items]
        case ast.Tuple(items):
            return tuple(_value(item, scope) for item in items)
        case ast.Dict(keys, items):
            return {_value(k, scope): _value(v, scope) for k, v in zip(keys, items, strict=True)}
        case ast.Slice(start, stop, step):
            return slice(_value(start, scope), _value(stop, scope), _value(step, scope))
        case ast.Subscript(whole, part):
            return _value(whole, scope)[_value(part, scope)]
        case ast.Attribute(owner, attribute):
            return _attribute(_value(owner, scope), attribute)
        case ast.UnaryOp(symbol, operand):
            return _operate(type(symbol), _value(operand, scope))
        case ast.BinOp(left, symbol, right) | ast.Compare(left, [symbol], [right]):
            return _operate(type(symbol), _value(left, scope), _value(right, scope))
    assert isinstance(node, ast.Call)
    function, arguments = _value(node.func, scope), [_value(item, scope) for item in node.args]
    if isinstance(function, np.ufunc) and _takes_floats(function):
        arguments = list(map(_as_float, arguments))
    options: dict[Any, Any] = {item.arg: _value(item.value, scope) for item in node.keywords}
    return function(*arguments, **options)


def _attribute(owner: Any, name: str) -> Any:
    # Given a string, pandas' own apply and transform would call any method of that name.
    if name == "apply":
        return owner.map
    if name in ("pipe", "transform"):
        return lambda function: function(owner)
    if name == "zfill":
        return lambda width: owner.zfill(require_short(width, 100))
    return getattr(_as_number(owner) if name in ARITHMETIC_METHODS else owner, name)


def _takes_floats(function: np.ufunc) -> bool:
    return any(loop.startswith("d" * function.nin + "->") for loop in function.types)


def _as_float(value: Any) -> Any:
    """Booleans would add as "or", and whole numbers overflow."""
    whole = getattr(getattr(value, "dtype", None), "kind", "f") in "biu"
    return value.astype(float) if whole else value


def _as_number(value: Any) -> Any:
    """Text times a number would be text of any length."""
    text = getattr(getattr(value, "dtype", None), "kind", "f") in "OUST"
    if text or isinstance(value, str | bytes | list | tuple):
        raise InputError("arithmetic needs numbers, not text or lists")
    return _as_float(value)


def _operate(symbol: type, *operands: Any) -> Any:
    if symbol in _LOGIC:
        return _LOGIC[symbol](*operands)
    if symbol is ast.Pow and all(isinstance(operand, int) for operand in operands):
        power = float(operands[0]) ** operands[1]
        return int(power) if operands[1] >= 0 and abs(power) < 2**53 else power
    if symbol is ast.Mult and all(getattr(value, "dtype", None) == "bool" for value in operands):
        return operator.and_(*operands)
    return _ARITHMETIC[symbol](*map(_as_float if symbol is ast.Add else _as_number, operands))
