"""Bayesian models written twice, in PyMC and in closed form, and checked against each other.

Each name is imported on first use, so `import twinbayes` is instant.
"""

import lazy_loader

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
