"""The frequentist counterparts of the Bayesian models."""
