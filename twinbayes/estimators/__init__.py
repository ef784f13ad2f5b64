"""scikit-learn estimators over `solve`."""
