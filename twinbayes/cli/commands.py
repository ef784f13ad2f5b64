"""What each command does. Results go to standard output, and notes to standard error."""

import io
import json
import logging
import re
import sys
from argparse import Namespace
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import twinbayes as tb
from twinbayes.cli.arguments import PRIORS
from twinbayes.common.errors import InputError
from twinbayes.common.files import replacing, require_writable
from twinbayes.common.formatting import jsonable
from twinbayes.problems.regression.dataset import Dataset
from twinbayes.problems.regression.problem import Regression
from twinbayes.validation.results.report import SCHEMA_VERSION, Report, require_report_path

_log = logging.getLogger("twinbayes")


def _read_options(options: Namespace) -> "tb.ReadOptions":
    return tb.ReadOptions(**{f.name: getattr(options, f.name) for f in fields(tb.ReadOptions)})


def _problem(formula: str, data: Any, options: Namespace) -> Regression:
    dataset = Dataset.from_formula(formula, data, options.weights)
    if options.prior == "empirical" and (dataset.design.group_terms or dataset.design.smooths):
        return Regression(dataset).empirical()
    return Regression(dataset, prior=_prior(options))


def _prior(options: Namespace) -> Any:
    return getattr(tb, PRIORS[options.prior])() if options.prior else None


def _show(text: object) -> None:
    """Print, without the control characters that a file's names could carry to the terminal."""
    print(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", str(text)))


def _show_json(kind: str, result: dict[str, Any], notes: Any) -> None:
    for note in notes:
        _log.info(note)
    result = {"schema_version": SCHEMA_VERSION, "kind": kind, **result}
    print(json.dumps(jsonable(result), indent=1, ensure_ascii=False, allow_nan=False))


def _require_output(path: str | None, *others: str | None) -> None:
    """Refuse, before any long work, a path that cannot be written or that is otherwise in use."""
    if path is None:
        return
    require_writable(path)
    for other in map(Path, filter(None, others)):
        same = other.exists() and Path(path).exists() and other.samefile(path)
        if same or other.expanduser().resolve() == Path(path).resolve():
            raise InputError(f"{path} is an input or another output; choose a different name")


def _deliver(report: Report, options: Namespace) -> int:
    report.save(options.report)
    if options.json:
        _show_json(report.kind, report.to_dict(), [*report.notes, f"Report: {options.report}"])
    else:
        _show(f"{report}\nReport: {options.report}")
    return int(report.verdict != "pass")


def analyze(options: Namespace) -> int:
    file, formula, notes = options.file, options.formula, []
    if file is None:
        file, formula = str(tb.datasets.STACKLOSS), tb.datasets.STACKLOSS_FORMULA
        notes = [tb.datasets.STACKLOSS_CREDIT]
    elif formula is None:
        raise InputError(
            f'a formula must follow the file, as in: twinbayes analyze {file} "y ~ a + b"'
        )
    require_report_path(options.report)
    _require_output(options.report, file)
    # As ArviZ loads, it inspects every module that is already loaded, so it is quickest first.
    import arviz_base  # noqa: F401

    problem = _problem(formula, tb.open_table(file, _read_options(options)), options)
    return _deliver(tb.analyze(problem, options.seed, notes=notes), options)


def validate(options: Namespace) -> int:
    require_report_path(options.report)
    _require_output(options.report)
    return _deliver(tb.validate_catalogue(seed=options.seed), options)


def fit(options: Namespace) -> int:
    _require_probability(options.probability)
    for name in ("out", "population", "original_scale"):
        if getattr(options, name) and not options.predict:
            raise InputError(
                f"--{name.replace('_', '-')} is about predictions, so it needs --predict"
            )
    _require_output(options.out, options.file, options.predict)
    _require_output(options.save, options.file, options.predict, options.out)
    reading = _read_options(options)
    problem = _problem(options.formula, tb.open_table(options.file, reading), options)
    posterior, predicted = tb.solve(problem), {}
    if options.predict:
        # The rows to skip were counted in the training file alone.
        reading = replace(reading, footer_rows=None) if reading.footer_rows else reading
        predicted = _predict(posterior, options.predict, reading, options)
    if options.save:
        posterior.save(options.save)
        _log.info(f"Saved the fit to {options.save}.")
    if options.json:
        result = {
            "formula": options.formula,
            "prior": repr(problem.prior),
            "rows": problem.dataset.summary.rows,
            "dropped_rows": problem.dropped,
            "log_evidence": posterior.log_evidence,
            "evidence_is_maximised": posterior.evidence_is_maximised,
            "probability": options.probability,
            "summary": posterior.summary(options.probability).to_dict("index"),
        }
        _show_json("fit", result | predicted, problem.notes)
    elif options.predict and not options.out:
        for note in problem.notes:
            _log.info(note)
    else:
        _show(posterior.describe(options.probability))
    return 0


def predict(options: Namespace) -> int:
    _require_probability(options.probability)
    _require_output(options.out, options.model, options.file)
    predicted = _predict(tb.load(options.model), options.file, _read_options(options), options)
    if options.json:
        _show_json("prediction", {"probability": options.probability} | predicted, ())
    return 0


def _require_probability(probability: float) -> None:
    if not 0 < probability < 1:
        raise InputError(f"--probability must be between 0 and 1, not {probability}")


def _predict(
    posterior: Any, path: str, reading: "tb.ReadOptions", options: Namespace
) -> dict[str, Any]:
    """Write the predictions to --out or to standard output; or, for --json, return them."""
    from twinbayes.cli.predictions import predict_file, write_csv

    how = {"groups": not options.population, "original_scale": options.original_scale}
    tables = predict_file(posterior, path, options.probability, reading, **how)
    if options.out:
        with (
            replacing(options.out) as scratch,
            scratch.open("w", encoding="utf-8-sig", newline="") as out,
        ):
            count = write_csv(tables, out)
        _log.info(f"Wrote {count:,} rows to {options.out}.")
    elif options.json:
        names = "mean", "sd", "lower", "upper"
        rows = (row for table in tables for row in table.iloc[:, -4:].to_numpy(float))
        return {"predictions": [dict(zip(names, row, strict=True)) for row in rows]}
    else:
        write_csv(tables, sys.stdout or io.StringIO())
    return {}


def compare(options: Namespace) -> int:
    from twinbayes.design.sources import common_rows

    formulas = list(dict.fromkeys(options.formulas))
    data = tb.open_table(options.file, _read_options(options))
    result: Any
    if len(formulas) > 1:
        data = common_rows(formulas, data)
        result = tb.compare({formula: _problem(formula, data, options) for formula in formulas})
    elif "{size}" in formulas[0]:
        prior = {"weight_prior": _prior(options)} if options.prior else {}
        result = tb.compare_sizes(formulas[0], data, sample_weight=options.weights, **prior)
    else:
        result = tb.compare_subsets(_problem(formulas[0], data, options))
    if options.json:
        _show_json("comparison", result.to_dict(), result.notes)
    else:
        _show(result)
    return 0


def lectures(options: Namespace) -> int:
    from twinbayes.lectures import write_lectures

    print(f"Lectures: {write_lectures(options.out)}")
    return 0
