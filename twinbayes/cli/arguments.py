"""The commands and their options."""

import argparse

PRIORS = {
    "broad": "Broad",
    "full": "FullBayes",
    "empirical": "EmpiricalBayes",
    "flat": "Flat",
    "zellner-siow": "ZellnerSiow",
}
_FILE = "a CSV, Parquet, xlsx, Stata or SPSS file"
_FORMULA = 'such as "y ~ a + s(b) + (1 | g)"; put names with spaces in `backticks`'


def _modelling(command: argparse.ArgumentParser) -> None:
    default = "default: broad, or full with fewer than 1.5 rows for each column"
    command.add_argument("--prior", choices=PRIORS, help=default)
    command.add_argument("--weights", metavar="COLUMN", help="the column that counts each row")


def _reading(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("reading a file, where it is ambiguous").add_argument
    add("--separator", metavar="CHARACTER", help="or the word tab or space")
    add("--decimal", choices=(".", ","), metavar="MARK", help="a point or a comma")
    add("--encoding", metavar="NAME", help="such as cp1252")
    add("--day-first", action="store_const", const=True, help="01/02 is 1 February")
    add("--month-first", dest="day_first", action="store_const", const=False, help="or 2 January")
    add("--sheet", metavar="NAME", help="of a workbook")
    add("--header-line", metavar="N", type=int, help="the line of the column names; 0 for none")
    add("--footer-rows", metavar="N", type=int, help="rows to skip at the end; 0 keeps a Total")
    add("--missing", metavar="CODE", action="append", help="such as 9999; repeat it for more")


def _reporting(command: argparse.ArgumentParser, default: str) -> None:
    add = command.add_argument
    add("--report", metavar="PATH", default=default, help=".html or .json (default: %(default)s)")
    add("--seed", type=int, default=0, help="for the sampler (default: 0)")


def _predicting(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--out", metavar="PATH", help="write the predictions here, and not to standard output")
    add("--probability", type=float, default=0.9, metavar="P", help="of intervals (default: 0.9)")
    add("--population", action="store_true", help="predict with the groups' effects left out")
    add("--original-scale", action="store_true", help="predict y, where the response is log(y)")


def parser() -> argparse.ArgumentParser:
    main = argparse.ArgumentParser(
        prog="twinbayes",
        description="Bayesian models, solved in closed form and confirmed by NUTS.",
        epilog="Exit status: 0 done, 1 a check did not pass, 2 the job could not be done.",
    )
    commands = main.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        command = commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )
        if name != "lectures":
            command.add_argument("--json", action="store_true", help="print the results as JSON")
        return command

    analyze = add("analyze", "fit a regression, check it by NUTS, and write a report")
    analyze.add_argument(
        "file", nargs="?", metavar="FILE", help=f"{_FILE} (default: a bundled table)"
    )
    analyze.add_argument("formula", nargs="?", metavar="FORMULA", help=_FORMULA)
    _reporting(analyze, "twinbayes-report.html")

    fit = add("fit", "fit a regression in closed form; save it, or predict new rows")
    fit.add_argument("file", metavar="FILE", help=_FILE)
    fit.add_argument("formula", metavar="FORMULA", help=_FORMULA)
    fit.add_argument("--save", metavar="PATH", help="keep the fit, for `twinbayes predict`")
    fit.add_argument("--predict", metavar="FILE", help="print these rows as CSV, with predictions")
    _predicting(fit)

    predict = add("predict", "print a file's rows as CSV, with the predictions of a saved fit")
    predict.add_argument("model", metavar="MODEL", help="a file written by `twinbayes fit --save`")
    predict.add_argument("file", metavar="FILE", help=_FILE)
    _predicting(predict)

    compare = add("compare", "weigh several formulas by their evidence")
    compare.add_argument("file", metavar="FILE", help=_FILE)
    alone = "one alone is compared with every subset of its terms, or over the {size} in it"
    compare.add_argument("formulas", nargs="+", metavar="FORMULA", help=f"{_FORMULA}; {alone}")
    for command in (analyze, fit, compare):
        _modelling(command)
    for command in (analyze, fit, predict, compare):
        _reading(command)

    _reporting(add("validate", "check every model against its twin"), "twinbayes-validation.html")
    lectures = add("lectures", "reproduce the lectures' examples on one page")
    lectures.add_argument("--out", metavar="DIR", default="lectures", help="default: %(default)s")
    return main
