from .checks import calibration as calibration
from .checks import draws as draws
from .checks import residuals as residuals
from .empirical import bands as bands
from .empirical import surface as surface
from .regression import marginal as marginal
from .regression import predictive as predictive
from .regression import shrinkage as shrinkage
