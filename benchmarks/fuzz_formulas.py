"""Random formulas, sensible and not. Each must give a design or an InputError, and quickly.

A design must also code one of its rows alone as it did among the rest, after a trip through its
stored state. Memory is capped at 4 GB, and each formula at five processor seconds.
"""

import argparse
import random
import resource
import signal
import time
import traceback
import warnings
from collections import Counter

import numpy as np
import pandas as pd

from twinbayes import InputError
from twinbayes.design.sources import from_formula
from twinbayes.design.state import design_from_state
from twinbayes.design.terms.allowed import FUNCTIONS, METHODS
from twinbayes.design.terms.values import BASES

COLUMNS = ["x", "z", "k", "g", "h", "flag", "day", "one", "huge", "gaps", "`a b`", "class", "y"]
CONSTANTS = ["0", "1", "2", "3", "-1", "0.5", "1e308", "10**9", "'a'", "''", "None", "True", "1j"]
CONSTANTS += ["[]", "[1, 2]", "['a', 'b', 'c']", "{'a': 1}", "(0, 1)", "range(3)", "np.nan", "Sum"]
OPTIONS = "k by df levels knots degree raw domain period constraints lower_bound center axis out"
OPERATORS = ["+", "+", "+", "-", "*", ":", "/", "**", "^", "%in%", "|", "||"]
NOISE = [*"()[]{}`'\"~|.,:+-*^%#\\=\n\0 １é", "s(", "C(", "I(", "Q(", "0", "_name0_", "_value0_"]


def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(1, 3, (24, 4)), columns=["y", "x", "a b", "class"])
    return frame.assign(
        z=rng.normal(size=24),
        k=np.arange(24) % 4,
        g=list("abc") * 8,
        h=pd.Categorical([2, 7] * 12),
        flag=rng.random(24) < 0.5,
        day=pd.date_range("2020-01-01", periods=24, freq="11D"),
        one=1.0,
        huge=rng.normal(size=24) * 1e200,
        gaps=np.where(rng.random(24) < 0.2, np.nan, rng.random(24)),
    )


def value(rng, depth):
    kind = rng.randrange(9) if depth else 0
    if kind < 2:
        return rng.choice(COLUMNS)
    first = value(rng, depth - 1)
    other = value(rng, depth - 1) if rng.random() < 0.4 else rng.choice(CONSTANTS)
    rest = rng.choice(["", "", f", {other}", f", {rng.choice(OPTIONS.split())}={other}"])
    if kind < 4:
        return f"{rng.choice([*BASES, *['C', 's'] * 5, 'offset'])}({first}{rest})"
    if kind < 6:
        return f"I({first} {rng.choice([*'+-*/%&|<', '**', '//', '=='])} {other})"
    if kind < 8:
        return f"{rng.choice(sorted(FUNCTIONS))}({first}{rest})"
    method = rng.choice(["", "", ".dt", ".str"]) + "." + rng.choice(sorted(METHODS))
    return first + rng.choice([method, f"{method}({rest[2:]})", f"[{other}]"])


def terms(rng, depth):
    if not depth or rng.random() < 0.3:
        return rng.choice([".", "0", "1", "2"]) if rng.random() < 0.2 else value(rng, 2)
    operator = rng.choice(OPERATORS)
    text = f"{terms(rng, depth - 1)} {operator} {terms(rng, depth - 1)}"
    return f"({text})" if "|" in operator or rng.random() < 0.4 else text


def formula(rng):
    text = f"{'y' if rng.random() < 0.8 else value(rng, 2)} ~ {terms(rng, rng.randrange(3))}"
    while rng.random() < 0.15:
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice(["", *NOISE]) + text[at + rng.randrange(2) :]
    return text


def attempt(text, data):
    design, rows, _ = from_formula(text, data)
    means = rows.summarise().means
    design.mixing(means[: design.ordinary_width])
    (chunk,), (frame,) = rows.chunks(), rows.frames()
    try:
        alone = design_from_state(design.to_state()).code(frame[3:4]).X
    except InputError as error:
        raise AssertionError(f"a training row is refused: {error}") from None
    np.testing.assert_allclose(alone, chunk.X[3:4], atol=1e-9 * np.abs(chunk.X).max(initial=0))


def too_slow(*_):
    raise KeyboardInterrupt("over five seconds")  # No `except Exception` can swallow this.


def main(seconds, seed):
    resource.setrlimit(resource.RLIMIT_AS, (4 * 2**30,) * 2)
    signal.signal(signal.SIGPROF, too_slow)
    warnings.simplefilter("ignore")
    rng, data, outcomes = random.Random(seed), table(), Counter()
    while time.process_time() < seconds:
        text, outcome = formula(rng), "a design"
        signal.setitimer(signal.ITIMER_PROF, 5)
        try:
            attempt(text, data)
        except InputError:
            outcome = "an InputError"
        except (Exception, KeyboardInterrupt) as error:
            frames = traceback.extract_tb(error.__traceback__)
            where = [f"{f.name}:{f.lineno}" for f in frames if "twinbayes/" in f.filename][-1:]
            outcome = f"FAULT {type(error).__name__} {where}"
            if outcomes[outcome] < 3:
                print(outcome, repr(text), " ".join(str(error).split())[:150])
        outcomes[outcome] += 1
    signal.setitimer(signal.ITIMER_PROF, 0)
    for outcome, count in outcomes.most_common():
        print(f"{count:8,} {outcome}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
