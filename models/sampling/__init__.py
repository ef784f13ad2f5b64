"""Running NUTS on a PyMC model."""
