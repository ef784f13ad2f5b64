"""Is empirical Bayes enough for this regression, or does ignoring the precisions' spread matter?"""

from twinbayes.workflow.full_vs_empirical.fits import full_vs_empirical
from twinbayes.workflow.full_vs_empirical.result import FullVsEmpirical

__all__ = ["FullVsEmpirical", "full_vs_empirical"]
