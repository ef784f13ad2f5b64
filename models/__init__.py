"""The PyMC twins."""
