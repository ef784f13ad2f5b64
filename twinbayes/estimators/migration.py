"""Opening the estimators that version 0.1.0 pickled, whose classes have since moved or changed.

The estimators, priors and bases are unpickled as today's classes and then brought up to date.
What was inside an estimator is unpickled as inert records, from which today's objects are made.
"""

import pickle
import re
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import joblib
from joblib.numpy_pickle import NumpyUnpickler

from twinbayes.analytic.naive_bayes.posterior import solve
from twinbayes.common.errors import InputError
from twinbayes.common.files import FilePath
from twinbayes.design import bases
from twinbayes.design.rows import ForgottenRows
from twinbayes.design.state import design_from_state
from twinbayes.design.summary import Summary, triangular
from twinbayes.estimators.classifier import NaiveBayesClassifier
from twinbayes.estimators.regressor import BayesianRegressor
from twinbayes.problems.naive_bayes.columns import Feature, Layout
from twinbayes.problems.naive_bayes.numeric_prior import NumericPrior
from twinbayes.problems.naive_bayes.problem import NaiveBayes
from twinbayes.problems.naive_bayes.tally import Ends, Moments, Tally
from twinbayes.problems.naive_bayes.training import Training
from twinbayes.problems.priors import Prior
from twinbayes.problems.regression.dataset import Dataset
from twinbayes.workflow.storage.priors import KINDS as PRIORS

#: The modules of 0.1.0 whose classes a pickled estimator names, and which are gone.
GONE = re.compile(
    r"twinbayes\.(tables\..*|spread|distributions\..*|analytic\.\w+"
    r"|problems\.(design|summary|rows|scaling|regression|naive_bayes\w*))"
)
PUBLIC = re.compile(r"twinbayes\.(bases\.\w+|estimators\.\w+|problems\.(count_)?priors)")
ESTIMATORS = {kind.__name__: kind for kind in (BayesianRegressor, NaiveBayesClassifier)}


class _Record(SimpleNamespace):
    """An object of a class that is gone: its attributes, and the `values` it was made from."""

    def __new__(cls, *values: Any) -> "_Record":
        record = super().__new__(cls)
        record.values = values
        return record

    def __init__(self, *values: Any) -> None:
        pass

    __eq__, __hash__ = object.__eq__, object.__hash__  # type: ignore[assignment]


def migrate_pickle(path: FilePath) -> Any:
    """Open an estimator, or a pipeline that holds some, as version 0.1.0 pickled it.

    Like any pickle the file can run code, so open only files that you trust.

    Args:
        path: A file from `pickle.dump` or `joblib.dump`.

    Returns:
        The same object in today's form, with the same predictions. Pickle it again to keep it.
    """
    made: list[Any] = []

    def find_class(unpickler: Any, module: str, name: str) -> Any:
        kind = PRIORS.get(name) or ESTIMATORS.get(name) or getattr(bases, name, None)
        if kind and PUBLIC.fullmatch(module):

            def new(_: type) -> Any:
                made.append(object.__new__(kind))
                return made[-1]

            return type(name, (), {"__new__": new})
        if GONE.fullmatch(module) or PUBLIC.fullmatch(module):
            return _Record
        return super(NumpyUnpickler, unpickler).find_class(module, name)

    try:
        # joblib reads plain pickles and its own, but takes no unpickler of ours.
        with patch.object(NumpyUnpickler, "find_class", find_class):
            loaded = joblib.load(path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except (pickle.UnpicklingError, EOFError, LookupError, ValueError) as error:
        raise InputError(f"{path} is damaged, or is not a pickle: {error!r}") from None
    if isinstance(loaded, _Record):
        raise InputError(f"{path} holds no estimator; fit its model again, and use fit.save")
    for prior in (each for each in made if isinstance(each, Prior)):
        _update_prior(prior)
    for each in made:
        if isinstance(each, BayesianRegressor) and "_summary" in vars(each):
            _update_regressor(each)
        elif isinstance(getattr(each, "__dict__", {}).get("posterior_"), _Record):
            _update_classifier(each)
    return loaded


def _update_prior(prior: Any) -> None:
    """Run today's constructor on the stored fields."""
    stored = vars(prior).copy()
    if "labels" in stored:
        return
    if labels := stored.pop("_labels", None):
        stored["concentration"] = dict(zip(labels, stored["concentration"], strict=True))
    prior.__init__(**stored)


def _update_regressor(regressor: Any) -> None:
    design, old = vars(regressor).pop("_design"), vars(regressor).pop("_summary")
    state = {"version": 1, "width": design.width}
    if hasattr(design, "response"):
        state |= _table_design(design)
    summary = Summary(old.rows, old.means, triangular(old.factor))
    intercept = bool(regressor.fit_intercept)
    regressor._dataset = Dataset(design_from_state(state), ForgottenRows(), summary, intercept)
    regressor._solved = []


def _table_design(old: Any) -> dict[str, Any]:
    """The stored form of a design on a frame, each of whose columns is one term."""

    def use(record: Any) -> dict[str, Any]:
        name, kind = record.values
        return {"column": name, "as": kind and kind.values[0], "local": False}

    def spelling(record: Any) -> dict[str, Any]:
        names = "decimal", "unit", "date_format", "numbered"
        kept = {name: getattr(record, name) for name in names}
        return kept | {"kind": record.kind.values[0], "missing": sorted(record.missing)}

    def value(record: Any) -> dict[str, Any]:
        return {"name": record.name, **use(record.expression.use)}

    def factor(record: Any) -> dict[str, Any]:
        state = {"name": record.name, "value": value(record)}
        if (levels := getattr(record, "levels", None)) is None:
            return state
        suffixes = [f"[T.{level}]" for level in levels[1:]]
        return state | {"levels": list(levels), "suffixes": suffixes, "contrasts": 0}

    model = {
        "response": value(old.response),
        "intercept": old.intercept,
        "factors": list(map(factor, old.factors)),
        "terms": [[number] for number in range(len(old.factors))],
    }
    return {
        "target": old.target,
        "formula": None,
        "by_position": old.by_position,
        "weight_column": getattr(old, "weight_column", None),
        "columns": [use(key) | {"spelling": spelling(each)} for key, each in old.spellings.items()],
        "model": model | {"smooths": [], "groupings": [], "group_terms": [], "offsets": []},
    }


def _update_classifier(classifier: Any) -> None:
    """The numeric prior stays as the numbers that 0.1.0 chose, until the next `fit`."""
    old = classifier.posterior_.problem
    columns = tuple(Feature(each.name, each.kind, each.levels) for each in old.layout.columns)
    layout, counted = Layout(columns, old.layout.width, old.layout.named), old.tally
    moments, ends = Moments(*counted.moments.values), Ends.empty(len(old.classes), len(columns))
    tally = Tally(counted.classes, counted.counts, moments, counted.log_constant, ends)
    problem = NaiveBayes(
        Training(layout, old.classes, tally, old.dropped),
        prior=old.prior,
        class_prior=old.class_prior,
        numeric_prior=old.numeric_prior or NumericPrior(*old.numeric.values),
    )
    classifier.posterior_ = solve(problem)
