"""The design of a regression on a table: read the columns, learn from them, and code them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from twinbayes.common.arrays import real_array
from twinbayes.common.errors import InputError
from twinbayes.design.base import NewRows, join_new_rows
from twinbayes.design.batches import Batch, BatchReader, TrainingBatches
from twinbayes.design.rows import Rows, as_matrix, as_weights
from twinbayes.design.survey import find_centres, observe_all, survey
from twinbayes.design.table_rows import table_rows
from twinbayes.design.term_design import TermDesign, Unseen
from twinbayes.design.terms.expressions import Column
from twinbayes.design.terms.model import ModelTerms, uses_of
from twinbayes.design.terms.state import (
    model_from_state,
    model_to_state,
    use_from_state,
    use_to_state,
)
from twinbayes.design.terms.syntax import is_linear_in
from twinbayes.io.frames import listed, unused
from twinbayes.io.spellings import Kind, Spelling
from twinbayes.io.table import FrameTable, Table, Use, as_table, is_dask


class Origin(NamedTuple):
    """How the training rows were given, and so how later rows are read.

    Attributes:
        target: The response's name.
        formula: None if the rows came as X and y.
        by_position: Whether X was an array, whose columns have no names to match.
        weight_column: The column that gave the rows' weights, if one did.
    """

    target: str
    formula: str | None = None
    by_position: bool = False
    weight_column: str | None = None


class TableDesign(TermDesign):
    """Terms, with how the training table spelled each column that they use."""

    def __init__(
        self, model: ModelTerms, spellings: Mapping[Use, Spelling], origin: Origin
    ) -> None:
        super().__init__(model)
        self.spellings, self.origin = spellings, origin
        self.target, self.formula = origin.target, origin.formula

    @classmethod
    def learn(
        cls, model: ModelTerms, origin: Origin, table: Table, sample_weight: Any
    ) -> tuple[Self, Rows]:
        """Settle the columns from the training table, and give its rows."""
        batches = _batches(model, table, sample_weight, None)
        survey(model, batches)
        used = uses_of([model.response, *model.predictors()])
        design = cls(model, {use: batches.reader.spellings[use] for use in used}, origin)
        design.require_size(len(batches.first) if table.in_memory else 1)
        if mixer := design.mixer():
            find_centres(mixer.without_means(), batches)
        rows = table_rows(design, batches)
        rows.notes += tuple(note for f in model.factors() if f.category for note in f.notes())
        rows.notes += tuple(note for smooth in model.smooths for note in smooth.notes())
        return design, rows

    def to_state(self) -> dict[str, Any]:
        columns = [use_to_state(u) | {"spelling": s.to_state()} for u, s in self.spellings.items()]
        stored = {"columns": columns, "model": model_to_state(self.model)}
        return super().to_state() | self.origin._asdict() | stored

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        spellings = {
            use_from_state(c): Spelling.from_state(c["spelling"]) for c in state["columns"]
        }
        origin = Origin(*(state[name] for name in Origin._fields))
        return cls(model_from_state(state["model"]), spellings, origin)

    def levels(self, column: str) -> tuple[Any, ...] | None:
        self._require_input(column)
        known = [(f.expression, f.category.levels) for f in self.model.factors() if f.category]
        known += [(g.parts[0], g.levels) for g in self.model.groupings() if len(g.parts) == 1]
        for value, levels in known:
            if isinstance(value, Column) and value.use.name == column:
                return levels
        kinds = {spelling.kind for use, spelling in self.spellings.items() if use.name == column}
        return (False, True) if Kind.BOOLEAN in kinds else () if kinds == {Kind.TEXT} else None

    def is_linear_in(self, column: str) -> bool:
        return self.levels(column) is None and is_linear_in(self.model, column)

    def reader(self, table: Table, groups: bool = True) -> BatchReader:
        """What reads the predictors of a table, as the kinds that they were in training."""
        return _reader(self.model, table, [], self.spellings, groups)

    def code(self, new: Any, groups: bool = True, only: str | None = None) -> NewRows:
        if isinstance(new, NewRows):
            return super().code(new, groups)
        if isinstance(new, Batch):
            return self.coded(new, groups)
        table, part = self._table(new, groups), None
        if only is None:
            if groups and self.model.varying:
                self._require_group_columns(table)
            reader = self.reader(table, groups)
        else:
            self._require_input(only)
            part = self.model.involving(only)
            reader = BatchReader(table, uses_of(part.predictors(groups)), (), self.spellings)
        unseen: Unseen = {}
        batches = (reader.read(piece).require_complete() for piece in table.pieces(reader.names))
        return join_new_rows([self.coded(batch, groups, part, unseen) for batch in batches])

    def _require_group_columns(self, table: Table) -> None:
        absent = [name for name in self.inputs if not table.names.like(name)]
        if absent and not set(absent) & set(self.inputs_for(groups=False)):
            raise InputError(
                f"there is no column {absent[0]!r}, which the group terms need. To predict for "
                "the population, pass groups=False"
            )

    def frames(self, new: Any, names: Sequence[str]) -> Iterator[pd.DataFrame]:
        table = self._table(new, groups=True)
        uses = [use for use in self.spellings if use.name in names]
        uses += [Use(name) for name in names if all(use.name != name for use in uses)]
        reader = BatchReader(table, uses, (), self.spellings)
        for piece in table.pieces(reader.names):
            yield reader.read(piece).require_complete().frame(names)

    def extended(self, new: Any, y: Any = None, sample_weight: Any = None) -> tuple[Self, Rows]:
        table, column = self._table(new, groups=True), self.origin.weight_column
        if self.formula is None:
            table = with_target(table, self.model, y)
        elif y is not None:
            raise InputError(f"a formula reads {self.target} from the table; do not pass y")
        if sample_weight is None and column and table.names.like(column):
            sample_weight = column
        design, batches = self, _batches(self.model, table, sample_weight, self.spellings)
        if groupings := self.model.groupings():
            observed = zip(groupings, observe_all(groupings, batches), strict=True)
            grown = {grouping: grouping.extended(seen) for grouping, seen in observed}
            varying = [replace(old, grouping=grown[old.grouping]) for old in self.model.varying]
            design = type(self)(replace(self.model, varying=varying), self.spellings, self.origin)
        return design, table_rows(design, batches)

    def _table(self, new: Any, groups: bool) -> Table:
        """New rows, in any of the forms that people pass, as a table."""
        named = isinstance(new, str | Mapping | Table) or hasattr(new, "__fspath__")
        records = isinstance(new, list) and new and isinstance(new[0], Mapping)
        columns = hasattr(new, "collect_schema") or hasattr(new, "columns")
        if named or records or (columns and (is_dask(new) or not self.origin.by_position)):
            return as_table(new)
        uses, inputs = uses_of(self.model.predictors(groups)), self.inputs_for(groups)
        if isinstance(new, pd.Series) and set(inputs) <= set(map(str, new.index)):
            return as_table(new.to_frame().T)
        if is_dask(new):
            from twinbayes.io.cluster import DaskTable

            return DaskTable(new, inputs)
        numeric = all(self.spellings[use].kind in (Kind.NUMBER, Kind.BOOLEAN) for use in uses)
        in_order = self.formula is None or len(_plain_uses(self.model)) == len(uses)
        if len(inputs) > 1 and not (numeric and in_order):
            raise InputError(
                f"new rows must be a table with the columns {listed(map(repr, inputs))}"
            )
        return FrameTable(_frame_of_array(new, inputs, numeric))


def _frame_of_array(new: Any, inputs: Sequence[str], numeric: bool) -> pd.DataFrame:
    values = real_array(new, "X") if numeric or np.ma.is_masked(new) else np.asarray(new)
    values = values.reshape(-1, 1) if values.ndim < 2 and len(inputs) == 1 else values
    values = values if values.ndim == 2 else as_matrix(np.atleast_2d(values))
    if values.shape[1] != len(inputs):
        raise InputError(f"X has {values.shape[1]} columns, but the fit had {len(inputs)}")
    return pd.DataFrame(values, columns=inputs, copy=False)


def _plain_uses(model: ModelTerms) -> list[Use]:
    """The table's columns, if each term is one of them as it stands."""
    values = [term[0].expression for term in model.ordinary if len(term) == 1]
    uses = [value.use for value in values if isinstance(value, Column)]
    return uses if len(uses) == len(model.ordinary) and not model.smooths else []


def _reader(
    model: ModelTerms,
    table: Table,
    more: Sequence[Use],
    like: Mapping[Use, Spelling] | None,
    groups: bool = True,
) -> BatchReader:
    plain = _plain_uses(model)
    once = bool(plain) and not model.varying
    apart = replace(model, ordinary=()) if plain else model
    return BatchReader(table, [*uses_of(apart.predictors(groups)), *more], plain, like, once)


def _batches(
    model: ModelTerms, table: Table, sample_weight: Any, like: Mapping[Use, Spelling] | None
) -> TrainingBatches:
    more, weights = [*model.response.uses(), *table.required], None
    if sample_weight is not None:
        name = sample_weight
        if not isinstance(sample_weight, str):
            taken = {*table.names.all, *(use.name for use in like or ())}
            name = unused("sample_weight", taken)
            table = table.assign(name, _checked_weights(sample_weight, table), "sample_weight")
        more.append(weights := Use(name, Kind.NUMBER))
    return TrainingBatches(table, _reader(model, table, more, like), weights)


def with_target(table: Table, model: ModelTerms, y: Any) -> Table:
    """The table of X, with y as the column that the model's response reads."""
    if y is None:
        raise InputError("y is missing: pass the rows as X and y")
    return table.assign(model.response.uses()[0].name, y, "y")


def _checked_weights(sample_weight: Any, table: Table) -> Any:
    """Weights as given, once checked. A missing one is a mistake, not a row to drop."""
    if is_dask(sample_weight):
        return sample_weight
    shape: Sequence[int] = np.shape(sample_weight)
    if not shape and not table.in_memory:
        raise InputError("for a large table, sample_weight must be a column's name or one per row")
    checked = as_weights(sample_weight, shape[0] if shape else len(table.head))
    return sample_weight if isinstance(sample_weight, pd.Series) else checked
