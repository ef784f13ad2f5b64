"""Former names, until their importers have moved to `target`."""

from twinbayes.models.sampling.graphs import NUMPY
from twinbayes.models.sampling.target import model_target as PlainForm

__all__ = ["NUMPY", "PlainForm"]
