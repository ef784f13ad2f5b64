from .contrasts import contrast as contrast
from .datatree import to_datatree as to_datatree
from .original_scale import on_original_scale as on_original_scale
from .table import effects as effects
