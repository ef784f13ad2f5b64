"""What each command does. Results go to standard output, and notes to standard error."""

import json
import logging
import re
import sys
from argparse import Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any

import twinbayes as tb
from twinbayes.cli.arguments import PRIORS
from twinbayes.common.errors import InputError
from twinbayes.common.files import replacing, require_writable
from twinbayes.common.formatting import jsonable
from twinbayes.validation.results.report import SCHEMA_VERSION, Report, require_report_path

_log = logging.getLogger("twinbayes")


def _read_options(options: Namespace) -> "tb.ReadOptions":
    return tb.ReadOptions(**{f.name: getattr(options, f.name) for f in fields(tb.ReadOptions)})


def _problem(formula: str, data: Any, options: Namespace) -> "tb.Regression":
    prior = getattr(tb, PRIORS[getattr(options, "prior", "full")])()
    return tb.Regression.from_formula(formula, data, prior, sample_weight=options.weights)


def _show(text: object) -> None:
    """Print, without the control characters that a file's names could carry to the terminal."""
    print(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", str(text)))


def _show_json(kind: str, result: dict[str, Any], notes: Any) -> None:
    for note in notes:
        _log.info(note)
    result = {"schema_version": SCHEMA_VERSION, "kind": kind, **result}
    print(json.dumps(jsonable(result), indent=1, ensure_ascii=False, allow_nan=False))


def _require_output(path: str, *inputs: str | None) -> None:
    require_writable(path)
    if Path(path).exists() and any(
        i and Path(i).exists() and Path(path).samefile(i) for i in inputs
    ):
        raise InputError(f"{path} is an input, and would be overwritten; choose another name")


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
    problem = _problem(formula, tb.open_table(file, _read_options(options)), options)
    return _deliver(tb.analyze(problem, options.seed, notes=notes), options)


def validate(options: Namespace) -> int:
    require_report_path(options.report)
    _require_output(options.report)
    return _deliver(tb.validate_catalogue(seed=options.seed), options)


def fit(options: Namespace) -> int:
    from twinbayes.cli.predictions import predict_file, write_csv

    if not 0 < options.probability < 1:
        raise InputError(f"--probability must be between 0 and 1, not {options.probability}")
    if options.out and not options.predict:
        raise InputError("--out names the file for predictions, so it needs --predict")
    if options.out:
        _require_output(options.out, options.file, options.predict)
    reading = _read_options(options)
    problem = _problem(options.formula, tb.open_table(options.file, reading), options)
    posterior, predicted = tb.solve(problem), {}
    if options.predict:
        tables = predict_file(posterior, options.predict, options.probability, reading)
        if options.out:
            with (
                replacing(options.out) as scratch,
                scratch.open("w", encoding="utf-8-sig", newline="") as out,
            ):
                _log.info(f"Wrote {write_csv(tables, out):,} rows to {options.out}.")
        elif options.json:
            names = "mean", "sd", "lower", "upper"
            rows = (row for table in tables for row in table.iloc[:, -4:].to_numpy(float))
            predicted["predictions"] = [dict(zip(names, row, strict=True)) for row in rows]
        else:
            for note in problem.notes:
                _log.info(note)
            write_csv(tables, sys.stdout)
            return 0
    if not options.json:
        _show(posterior.describe(options.probability))
        return 0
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
    return 0


def compare(options: Namespace) -> int:
    from twinbayes.design.sources import common_rows

    formulas = list(dict.fromkeys(options.formulas))
    data = tb.open_table(options.file, _read_options(options))
    result: Any
    if len(formulas) > 1:
        data = common_rows(formulas, data)
        result = tb.compare({formula: _problem(formula, data, options) for formula in formulas})
    elif "{size}" in formulas[0]:
        prior = getattr(tb, PRIORS[options.prior])()
        result = tb.compare_sizes(
            formulas[0], data, weight_prior=prior, sample_weight=options.weights
        )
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
