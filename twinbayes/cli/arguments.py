"""The commands and their options."""

import argparse

PRIORS = {
    "full": "FullBayes",
    "empirical": "EmpiricalBayes",
    "flat": "Flat",
    "zellner-siow": "ZellnerSiow",
}
_FILE = "a CSV, TSV, Parquet or xlsx file"
_FORMULA = 'such as "y ~ a + b"; put names with spaces in `backticks`'


def _reading(command: argparse.ArgumentParser) -> None:
    command.add_argument("--weights", metavar="COLUMN", help="the column that counts each row")
    group = command.add_argument_group("reading a file, where it is ambiguous")
    group.add_argument("--separator", metavar="CHARACTER")
    group.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="a point or a comma")
    group.add_argument("--encoding", metavar="NAME")
    group.add_argument("--day-first", action="store_const", const=True, help="01/02 is 1 February")
    group.add_argument(
        "--month-first",
        dest="day_first",
        action="store_const",
        const=False,
        help="01/02 is 2 January",
    )
    group.add_argument("--sheet", metavar="NAME")
    group.add_argument("--header-line", metavar="N", type=int, help="the line of the column names")


def _reporting(command: argparse.ArgumentParser, default: str) -> None:
    command.add_argument(
        "--report", metavar="PATH", default=default, help=".html or .json (default: %(default)s)"
    )
    command.add_argument("--seed", type=int, default=0, help="for the sampler (default: 0)")


def parser() -> argparse.ArgumentParser:
    main = argparse.ArgumentParser(
        prog="twinbayes",
        description="Bayesian models, solved in closed form and confirmed by NUTS.",
        epilog="Exit status: 0 done, 1 a check did not pass, 2 bad input.",
    )
    commands = main.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        command = commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )
        if name != "lectures":
            command.add_argument("--json", action="store_true", help="print the results as JSON")
        return command

    analyze = add("analyze", "fit full and empirical Bayes, check both by NUTS, and write a report")
    analyze.add_argument(
        "file", nargs="?", metavar="FILE", help=f"{_FILE} (default: a bundled table)"
    )
    analyze.add_argument("formula", nargs="?", metavar="FORMULA", help=_FORMULA)
    _reporting(analyze, "twinbayes-report.html")

    fit = add("fit", "fit one regression in closed form, and predict new rows")
    fit.add_argument("file", metavar="FILE", help=_FILE)
    fit.add_argument("formula", metavar="FORMULA", help=_FORMULA)
    fit.add_argument("--predict", metavar="FILE", help="print these rows as CSV, with predictions")
    fit.add_argument("--out", metavar="PATH", help="write that CSV here instead")
    fit.add_argument(
        "--probability", type=float, default=0.9, metavar="P", help="of intervals (default: 0.9)"
    )

    compare = add("compare", "weigh several formulas by their evidence")
    compare.add_argument("file", metavar="FILE", help=_FILE)
    alone = "one alone is compared with every subset of its terms, or over the {size} in it"
    compare.add_argument("formulas", nargs="+", metavar="FORMULA", help=f"{_FORMULA}; {alone}")
    for command in (fit, compare):
        command.add_argument("--prior", choices=PRIORS, default="full", help="default: full")
    for command in (analyze, fit, compare):
        _reading(command)

    _reporting(add("validate", "check every model against its twin"), "twinbayes-validation.html")
    lectures = add("lectures", "reproduce the lectures' examples on one page")
    lectures.add_argument("--out", metavar="DIR", default="lectures", help="default: %(default)s")
    return main
