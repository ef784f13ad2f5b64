"""Naive Bayes in closed form."""

from twinbayes.analytic.naive_bayes.posterior import solve

__all__ = ["solve"]
