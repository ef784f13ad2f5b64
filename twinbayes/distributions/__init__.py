"""Vectorised distributions that answer to SciPy's verbs."""
