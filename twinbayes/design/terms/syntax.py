"""What the syntax of a formula shows: the transform of its response, and where it is linear."""

import ast
import math
from collections.abc import Mapping
from itertools import chain

from twinbayes.design.bases.borrowed import Scale
from twinbayes.design.terms.expressions import Code, Column, Expansion, Expression
from twinbayes.design.terms.interpreter import function_name
from twinbayes.design.terms.model import ModelTerms

_INVERTIBLE = "log", "log2", "log10", "log1p", "sqrt"


def _tree(code: Code) -> ast.expr:
    """The syntax tree of some code, less any I() around it."""
    node = ast.parse(code.source, mode="eval").body
    while isinstance(node, ast.Call) and function_name(node.func) == "I" and node.args:
        node = node.args[0]
    return node


def transform_of(response: Expression) -> str | None:
    """The invertible function that a response is of a column, a product or a ratio."""
    if not isinstance(response, Code):
        return None
    node = _tree(response)
    if not isinstance(node, ast.Call) or len(node.args) != 1:
        return None
    function = (function_name(node.func) or "").removeprefix("np.")
    match node.args[0]:
        case ast.BinOp(ast.Name(), ast.Add(), ast.Constant(1)) if function == "log":
            return "log1p"
        case ast.BinOp(ast.Constant(1), ast.Add(), ast.Name()) if function == "log":
            return "log1p"
        case ast.Name() | ast.BinOp(_, ast.Mult() | ast.Div(), _) if function in _INVERTIBLE:
            return function
    return None


def is_linear_in(model: ModelTerms, column: str) -> bool:
    """Whether each term is at most of degree 1 in a numeric column."""
    curved = [smooth.x.expression for smooth in model.smooths]
    curved += [factor.expression for factor in model.factors() if factor.category]
    curved += [part for grouping in model.groupings() for part in grouping.parts]
    terms = chain(model.ordinary, *(effects.slopes for effects in model.varying))
    degrees = [sum(_degree(factor.expression, column) for factor in term) for term in terms]
    degrees += [_degree(value, column) for value in model.offsets]
    return max(degrees, default=0) <= 1 and not any(_degree(value, column) for value in curved)


def _degree(value: Expression, column: str) -> float:
    """The degree of a value as a polynomial in a column; infinite if it may not be one."""
    if isinstance(value, Column):
        return value.use.name == column
    if isinstance(value, Code):
        degrees = {alias: _degree(part, column) for alias, part in value.variables.items()}
        return _code_degree(_tree(value), degrees)
    assert isinstance(value, Expansion)
    inner = _degree(value.argument, column)
    return inner if isinstance(value.basis, Scale) or not inner else math.inf


def _code_degree(node: ast.AST, degrees: Mapping[str, float]) -> float:
    inner = [_code_degree(child, degrees) for child in ast.iter_child_nodes(node)]
    match node:
        case ast.Name(name):
            return degrees.get(name, 0)
        case ast.BinOp(op=ast.Add() | ast.Sub()) | ast.UnaryOp(op=ast.USub() | ast.UAdd()):
            return max(inner)
        case ast.BinOp(op=ast.Mult()):
            return sum(inner)
        case ast.BinOp(op=ast.Div()) if not inner[-1]:
            return inner[0]
    return math.inf if any(inner) else 0
