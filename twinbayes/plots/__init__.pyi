from .regression import marginal as marginal
from .regression import predictive as predictive
from .regression import shrinkage as shrinkage
