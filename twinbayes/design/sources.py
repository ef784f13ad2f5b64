"""The ways into a regression other than plain arrays: formulas, frames, bases and clusters."""

from collections.abc import Container, Iterable
from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from twinbayes.common.arrays import require_finite
from twinbayes.common.errors import InputError
from twinbayes.design.base import Design
from twinbayes.design.bases import Basis
from twinbayes.design.batches import Batch, finite_matrix
from twinbayes.design.rows import Rows, as_matrix, as_vector
from twinbayes.design.table_design import Origin, TableDesign, with_target
from twinbayes.design.table_rows import CodedRows
from twinbayes.design.terms.expressions import Column, Expansion
from twinbayes.design.terms.factors import Factor
from twinbayes.design.terms.model import ModelTerms, uses_of
from twinbayes.design.terms.parser import parse
from twinbayes.io.frames import unused
from twinbayes.io.spellings import Kind, Spelling
from twinbayes.io.table import FrameTable, Table, Use, as_table, is_dask


def from_formula(
    formula: object, data: Any, sample_weight: Any = None
) -> tuple[Design, Rows, bool]:
    """The design and rows of a formula on a table or a file, and whether it has an intercept."""
    if not isinstance(formula, str):
        raise InputError(
            f"the formula comes first, such as 'y ~ a', not a {type(formula).__name__}"
        )
    table = as_table(data)
    weight_column = table.names.find(sample_weight) if isinstance(sample_weight, str) else None
    model = parse(formula, table.names, [weight_column, *table.unnamed])
    if is_dask(data) and hasattr(data, "columns"):
        # Dask then never loads the other columns, and a pickle of the fit does not carry them.
        used = {weight_column, *(u.name for u in uses_of([model.response, *model.predictors()]))}
        table = as_table(data[[column for column in data.columns if str(column) in used]])
    origin = Origin(model.response.name, " ".join(formula.split()), weight_column=weight_column)
    return *TableDesign.learn(model, origin, table, sample_weight), model.intercept


def from_columns(
    X: Any, y: Any, sample_weight: Any = None, basis: Basis | None = None, intercept: bool = True
) -> tuple[Design, Rows]:
    """The design and rows with each column of X as a term, its numbers expanded in `basis`."""
    if basis is not None and not isinstance(basis, Basis):
        raise InputError(f"basis must be one of twinbayes' bases, such as Spline(8), not {basis!r}")
    # A Dask array has a name too, but it is a hash.
    name = None if hasattr(y, "chunks") else getattr(y, "name", None)
    target = name if isinstance(name, str) and name else "y"
    numbers = basis is None and sample_weight is None and isinstance(X, pd.DataFrame)
    if numbers and (found := _from_numbers(X, y, target, intercept)):
        return found
    named = hasattr(X, "collect_schema") or hasattr(X, "columns") or isinstance(X, dict)
    table = as_table(X) if named or is_dask(X) else _from_arrays(X, y)
    weight_column = table.names.find(sample_weight) if isinstance(sample_weight, str) else None
    names = [table.names.find(name) for name in table.names.all if name != weight_column]
    terms = [(_factor(table, name, copy(basis)),) for name in names]
    model = ModelTerms(_response(target, table.names), bool(intercept), terms)
    origin = Origin(target, None, not named, weight_column)
    return TableDesign.learn(model, origin, with_target(table, model, y), sample_weight)


def _response(target: str, names: Container[str]) -> Column:
    return Column(target, Use(unused(target, names), Kind.NUMBER))


def _from_numbers(
    X: pd.DataFrame, y: Any, target: str, intercept: bool
) -> tuple[Design, Rows] | None:
    """The design and rows of a frame of finite numbers, or None for any other frame.

    Such a frame needs no reading, which on a small one would take pandas longer than the fit.
    """
    if isinstance(y, pd.Series) and y.index.equals(X.index):
        y = y.to_numpy()
    if type(y) is not np.ndarray or y.shape != (len(X),) or y.dtype.kind not in "fiub":
        return None
    names, dtypes = list(map(str, X.columns.tolist())), X.dtypes.tolist()
    if not X.size or len(set(names)) < len(names) or not np.isfinite(y).all():
        return None
    if (matrix := finite_matrix(X, dtypes)) is None:
        return None
    response, kinds = _response(target, names), {"b": Spelling(Kind.BOOLEAN)}
    number = Spelling(Kind.NUMBER)
    spellings = {Use(n): kinds.get(t.kind, number) for n, t in zip(names, dtypes, strict=True)}
    terms = [(Factor(Column(use.name, use)),) for use in spellings]
    spellings[response.use] = number
    design = TableDesign(ModelTerms(response, bool(intercept), terms), spellings, Origin(target))
    batch = Batch({response.use: y.astype(float)}, spellings, X.index, matrix)
    return design, CodedRows(design, batch)


def _from_arrays(X: Any, y: Any) -> Table:
    """Arrays have no missing cells to drop: NaN in them is an error."""
    values = as_matrix(X)
    require_finite(values, "X")
    require_finite(as_vector(y, "y", len(values)), "y")
    index = X.index if isinstance(X, pd.Series) else None
    names = [f"x{column}" for column in range(values.shape[1])]
    return FrameTable(pd.DataFrame(values, index, names, copy=False), index is not None)


def _factor(table: Table, name: str, basis: Basis | None) -> Factor:
    column = Column(name, Use(name))
    if basis is None or table.spelling(name).kind not in (Kind.NUMBER, Kind.DATE):
        return Factor(column)
    return Factor(Expansion(f"{basis.name}({name})", basis, column))


def common_rows(formulas: Iterable[str], data: Any) -> Table:
    """The table, such that each of these formulas drops the rows that any of them must drop."""
    table, uses = as_table(data), []
    for formula in formulas:
        model = parse(formula, table.names, table.unnamed)
        uses += uses_of([model.response, *model.predictors()])
    return table.requiring(uses)
