"""The modules above a posterior that its own methods call, each imported on first use."""

from typing import Any


def regression() -> Any:
    from twinbayes.analytic import regression

    return regression


def storage() -> Any:
    from twinbayes.workflow import storage

    return storage


def effects() -> Any:
    from twinbayes.workflow import effects

    return effects
