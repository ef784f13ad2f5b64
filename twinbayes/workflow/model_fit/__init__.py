"""Does the model fit the data? Twins can agree perfectly on a poor model."""

from twinbayes.workflow.model_fit.check import ModelFit, check_fit

__all__ = ["ModelFit", "check_fit"]
