"""Coins, categories and naive Bayes as plain data, and back."""

from twinbayes.problems.categories import Categories
from twinbayes.problems.coin import Coin
from twinbayes.problems.naive_bayes.columns import Feature, Layout
from twinbayes.problems.naive_bayes.numeric_prior import NumericPrior
from twinbayes.problems.naive_bayes.problem import NaiveBayes
from twinbayes.problems.naive_bayes.tally import Ends, Moments, Tally
from twinbayes.problems.naive_bayes.training import Training
from twinbayes.workflow.storage.archive import State
from twinbayes.workflow.storage.labels import labels_from_state, labels_to_state
from twinbayes.workflow.storage.priors import prior_from_state, prior_to_state


def coin_to_state(coin: Coin) -> State:
    counts = {"successes": coin.successes, "failures": coin.failures}
    return counts | {"prior": prior_to_state(coin.prior), "likelihood": coin.likelihood}


def coin_from_state(state: State) -> Coin:
    prior = prior_from_state(state["prior"])
    return Coin(state["successes"], state["failures"], prior, state["likelihood"])


def categories_to_state(problem: Categories) -> State:
    return {
        "labels": labels_to_state(problem.labels),
        "counts": problem.counts,
        "prior": prior_to_state(problem.prior),
        "likelihood": problem.likelihood,
    }


def categories_from_state(state: State) -> Categories:
    counts = dict(zip(labels_from_state(state["labels"]), state["counts"], strict=True))
    return Categories(counts, prior_from_state(state["prior"]), state["likelihood"])


def naive_bayes_to_state(problem: NaiveBayes) -> State:
    layout, tally, numeric = problem.layout, problem.tally, problem.numeric_prior
    is_numbers = isinstance(numeric, NumericPrior)
    return {
        "columns": [
            {"name": column.name, "kind": column.kind, "levels": labels_to_state(column.levels)}
            for column in layout.columns
        ],
        "width": layout.width,
        "named": layout.named,
        "classes": labels_to_state(problem.classes),
        "class_counts": tally.classes,
        "level_counts": list(tally.counts.items()),
        "moments": tally.moments._asdict(),
        "ends": tally.ends._asdict(),
        "log_constant": tally.log_constant,
        "dropped": problem.dropped,
        "prior": prior_to_state(problem.prior),
        "class_prior": prior_to_state(problem.class_prior),
        "numeric_prior": None if is_numbers else prior_to_state(numeric),
        "frozen_numeric_prior": problem.numeric._asdict() if is_numbers else None,
    }


def naive_bayes_from_state(state: State) -> NaiveBayes:
    columns = []
    for column in state["columns"]:
        codes = {level: code for code, level in enumerate(labels_from_state(column["levels"]))}
        columns.append(Feature(column["name"], column["kind"], codes))
    layout = Layout(tuple(columns), state["width"], state["named"])
    moments, ends = Moments(**state["moments"]), Ends(**state["ends"])
    counts = dict(state["level_counts"])
    tally = Tally(state["class_counts"], counts, moments, state["log_constant"], ends)
    frozen = state["frozen_numeric_prior"]
    return NaiveBayes(
        Training(layout, labels_from_state(state["classes"]), tally, state["dropped"]),
        prior=prior_from_state(state["prior"]),
        class_prior=prior_from_state(state["class_prior"]),
        numeric_prior=NumericPrior(**frozen)
        if frozen
        else prior_from_state(state["numeric_prior"]),
    )
