"""PyMC models whose evidence is known by another route, for the studies of `evidence`."""
