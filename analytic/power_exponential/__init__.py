"""Regression under the lasso's prior and its kin."""
