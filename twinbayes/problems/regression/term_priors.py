"""From `prior={term: prior}`, or one prior given alone, to a prior for each block."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from twinbayes.common.arrays import Indices
from twinbayes.common.errors import InputError
from twinbayes.design.base import Design
from twinbayes.problems.priors import (
    Broad,
    DataScale,
    HalfCauchySd,
    HalfNormalSd,
    Hyperprior,
    Prior,
    RegressionPrior,
)
from twinbayes.problems.priors.automatic import default_prior
from twinbayes.problems.regression import checks, notes
from twinbayes.problems.regression.blocks import Blocks, ColumnBlock, GroupBlock
from twinbayes.problems.regression.dataset import Dataset
from twinbayes.problems.regression.scaling import Scaling, scaling_for

OTHERS, NOISE = ".", "noise"


def resolve_blocks(
    dataset: Dataset,
    prior: RegressionPrior | Mapping[str, Prior] | None,
    standardize: bool | None,
    scaled_by: Dataset,
    maximised: bool,
) -> Blocks:
    """The blocks, with every default worked out as a number from `scaled_by`."""
    design, target_sd = dataset.design, scaled_by.target_sd
    given: dict[str, Any] = {}
    if isinstance(prior, RegressionPrior):
        given[OTHERS], alone = prior, prior
    else:
        given, alone = _by_term(prior or {}, design), Broad()
    maximised |= alone.maximised
    if not alone.is_normal:
        raise InputError(f"{alone!r} cannot be combined with groups or smooths")
    noise = alone.noise(DataScale(target_sd, scaled_by.summary.rows, 0))
    noise = given[NOISE] if isinstance(given.get(NOISE), Hyperprior) else noise

    columns, flat, said, shown = [], [], [], {}
    for key, (each, places) in _ordinary_priors(dataset, given).items():
        checks.require_fit(dataset, each, places)
        scaling = scaling_for(dataset, each, standardize, places, scaled_by)
        columns.append(_column_block(key, each, scaling, places, scaled_by))
        names = [design.names[place] for place in places]
        flat += names * (columns[-1].sd is None)
        said += notes.about_columns(dataset, scaling, names, places)
        said += [notes.SHRUNK] * (each.shrinks_together and each is not given.get(key))
        shown[key] = each
    for smooth in design.smooths:
        # A small scale keeps a line straight, and a heavy tail still allows many cycles.
        sd = given.get(smooth.name) or given.get(smooth.term) or HalfCauchySd(target_sd / 10)
        root = np.eye(design.width)[:, smooth.columns]
        columns.append(
            ColumnBlock(smooth.name, np.zeros(design.width), root, sd, False, smooth.columns)
        )
    groups = tuple(
        _group_block(index, given, scaled_by, design) for index in range(len(design.group_terms))
    )
    listed = shown | {key: each for key, each in given.items() if key not in design.terms}
    label = repr(listed[OTHERS]) if list(listed) == [OTHERS] else repr(listed)
    label += ", maximised" * (maximised and not alone.maximised)
    kept = tuple(block for block in columns if block.root.size)
    return Blocks(kept, groups, noise, label, tuple(flat), maximised, tuple(said))


def _by_term(prior: Mapping[str, Prior], design: Design) -> dict[str, Any]:
    """The priors under the design's own spelling of their keys, each checked for its kind."""
    on_sds = [name for term in design.group_terms for name in term.names]
    on_sds += [name for smooth in design.smooths for name in (smooth.term, smooth.name)]
    known = list(dict.fromkeys([*design.terms, *on_sds, OTHERS, NOISE]))
    spelt = {"".join(name.split()): name for name in known}
    spelt |= {f"({key})": name for key, name in spelt.items() if "|" in key}
    found: dict[str, Any] = {}
    for key, each in prior.items():
        name = key if key in known else spelt.get("".join(str(key).split()))
        if name is None:
            shown = ", ".join(map(repr, known if len(known) < 42 else [*known[:20], *known[-20:]]))
            raise InputError(f"the prior names {key!r}, which is not a term. The terms are {shown}")
        if name in found:
            raise InputError(f"the prior names {name!r} twice")
        # A column may be named "noise" too. The kind of prior says which is meant.
        on_noise = name == NOISE and isinstance(each, Hyperprior)
        if name == OTHERS or (name in design.terms and not on_noise):
            checks.require_term_prior(name, each)
        elif not isinstance(each, Hyperprior):
            raise InputError(
                f"the prior of {name!r} is on a standard deviation, so it must be a "
                f"HalfNormalSd, a HalfCauchySd or a Gamma, not {each!r}"
            )
        found[name] = each
    return found


def _ordinary_priors(
    dataset: Dataset, given: Mapping[str, Any]
) -> dict[str, tuple[RegressionPrior, Indices]]:
    """Each prior on ordinary terms, with its columns.

    Terms under the same `Broad()` or `Flat()` are one block, so naming them changes nothing.
    """
    terms = dataset.design.terms
    named = {term: given[term] for term in terms if isinstance(given.get(term), RegressionPrior)}
    unshrunk = [term for term in terms if term not in named or named[term].pools]
    count = sum(len(terms[term]) for term in unshrunk)
    others = given.get(OTHERS) or default_prior(dataset.summary.rows, count)
    priors, places = {OTHERS: others}, {OTHERS: list[int]()}
    for term, columns in terms.items():
        each, key = named.get(term, others), term if term in named else OTHERS
        if each.pools:
            key = next((other for other in priors if priors[other] == each), key)
        priors.setdefault(key, each)
        places.setdefault(key, []).extend(columns)
    return {
        key: (each, np.array(sorted(places[key]), dtype=np.intp))
        for key, each in priors.items()
        if places[key] or len(priors) == 1
    }


def _column_block(
    key: str, prior: RegressionPrior, scaling: Scaling, places: Indices, data: Dataset
) -> ColumnBlock:
    names = np.array(data.design.names, dtype=object)[places][scaling.kept].tolist()
    centre, cov = prior.matched_to(names).moments
    cov_root = np.linalg.cholesky(cov) if cov.ndim == 2 else np.sqrt(cov) * np.eye(scaling.size)
    mean, root = np.zeros(data.design.width), np.zeros((data.design.width, scaling.size))
    mean[places] = scaling.weights(np.broadcast_to(centre, scaling.size))
    root[places] = scaling.weights(cov_root.T).T
    sd = prior.weight_sd(DataScale(data.target_sd, data.summary.rows, scaling.size))
    name = key if key != OTHERS else "relative_weight" if prior.times_noise else "weight"
    return ColumnBlock(name, mean, root, sd, prior.times_noise)


def _group_block(index: int, given: Mapping[str, Any], data: Dataset, design: Design) -> GroupBlock:
    """By default each effect adds a spread ~ HalfNormal(sd y) to the fit.

    So a slope's sd has the scale sd(y)/sd(x), with x about its mean if the term has an intercept.
    """
    term, sums = design.group_terms[index], data.summary.groups
    assert sums is not None
    products, shift = sums.pair(index, index).sums.sum(axis=0), sums.shifts[index]
    mixing, to_columns = np.eye(len(shift)), np.eye(len(shift))
    if term.effects[0] == "1":
        offsets = np.append(0.0, products[0, 1:] / products[0, 0])
        to_columns[:, 0] -= offsets
        means = shift + offsets
    else:
        to_columns[:, 0] += shift
        means = np.zeros(len(shift))
    squares = np.vecdot(to_columns @ products, to_columns) / data.summary.rows
    for name, square, mean in zip(term.names, squares, means, strict=True):
        if not square > 1e-28 * mean**2:
            raise InputError(f"{name!r} cannot be learnt, because its column does not vary")
    if term.names[0] not in given:
        mixing[0] -= means
    scales = data.target_sd / np.sqrt(squares)
    sds = tuple(
        given.get(name) or HalfNormalSd(scale)
        for name, scale in zip(term.names, scales, strict=True)
    )
    earlier = sum(
        other.factor == term.factor and len(other.effects) > 1
        for other in design.group_terms[:index]
    )
    suffix = f"_{earlier + 1}" if earlier else ""
    return GroupBlock(term, sds, mixing, f"{term.factor}_correlation{suffix}")
