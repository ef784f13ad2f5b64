"""The errors and warnings that twinbayes raises on purpose."""


class InputError(ValueError):
    """Bad input. The message names the cause; the command line prints it and exits with 2."""


class NoClosedForm(InputError):
    """The problem has no deterministic answer, but `sample` can draw from its posterior."""


class DataWarning(UserWarning):
    """Part of the data was left out, such as rows with missing values."""


class ConvergenceWarning(UserWarning):
    """NUTS did not converge, so its draws should not be trusted."""
