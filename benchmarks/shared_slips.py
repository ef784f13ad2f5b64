"""Slips planted in the code that the twins share. The judge cannot see them; the tests must.

Each slip is made in a scratch copy of the package, on which the dense-formula tests are then run.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import heading, row

import twinbayes

TESTS = Path(__file__).parents[1] / "tests/problems/test_dense_formulas.py"
PRIORS, REGRESSION = "problems/priors/", "problems/regression/"
#: For each slip: the file, the right text, and the wrong text.
SLIPS = {
    "an interaction is a sum": (
        "design/terms/products.py",
        "columns[:, None] * result",
        "columns[:, None] + result",
    ),
    "the reference level is special": (
        "design/terms/categories.py",
        "return reference_whitening(len(self.levels) - 1)",
        "return np.eye(len(self.levels) - 1)",
    ),
    "row counts enter squared": (
        "design/one_pass.py",
        "factor *= np.sqrt(weights[1:, None])",
        "factor *= weights[1:, None]",
    ),
    "columns are scaled by rows − 1": (
        REGRESSION + "scaling.py",
        "np.sqrt(squares / dataset.summary.rows)",
        "np.sqrt(squares / dataset.freedom)",
    ),
    "a category's columns do not share a scale": (
        REGRESSION + "scaling.py",
        "if design.shared_scales is not None:",
        "if False:",
    ),
    "whitening uses rows − 1": (
        REGRESSION + "scaling.py",
        "len(squares), math.sqrt(dataset.summary.rows)",
        "len(squares), math.sqrt(dataset.freedom)",
    ),
    "the sd of y divides by the rows": (
        REGRESSION + "dataset.py",
        "self.squares[-1] / self.freedom if",
        "self.squares[-1] / self.summary.rows if",
    ),
    "the default weight hyperprior ignores the columns": (
        PRIORS + "automatic.py",
        "math.sqrt(max(scale.columns, 1))",
        "1",
    ),
    "the default noise hyperprior is twice as wide": (
        PRIORS + "facts.py",
        "HalfNormalSd(scale.target_sd)",
        "HalfNormalSd(2 * scale.target_sd)",
    ),
    "g is taken for an sd": (
        PRIORS + "automatic.py",
        "math.sqrt(self.g / scale.rows)",
        "self.g / math.sqrt(scale.rows)",
    ),
    "Zellner and Siow's scale is not squared": (
        PRIORS + "automatic.py",
        "self.scale**2 / 2",
        "self.scale / 2",
    ),
    "a Gaussian's sd is taken for a variance": (PRIORS + "stated.py", 'sd") ** 2', 'sd")'),
    "a half-Cauchy is not doubled": (
        PRIORS + "precisions.py",
        "self.scale * math.pi)",
        "self.scale * 2 * math.pi)",
    ),
    "a slope's hyperprior ignores its column's units": (
        REGRESSION + "term_priors.py",
        "data.target_sd / np.sqrt(squares)",
        "data.target_sd * np.ones(len(squares))",
    ),
    "correlated slopes are not centred": (
        REGRESSION + "term_priors.py",
        "mixing[0] -= means",
        "pass",
    ),
}


def tests_pass(folder):
    """Whether the tests pass on the package in this folder. A crash of pytest is an error."""
    command = [sys.executable, "-m", "pytest", "-qx", "-p", "no:cacheprovider", str(TESTS)]
    environment = os.environ | {"PYTHONPATH": str(folder), "PYTHONDONTWRITEBYTECODE": "1"}
    status = subprocess.run(command, cwd=folder, env=environment, capture_output=True).returncode
    assert status in (0, 1)
    return status == 0


def main():
    heading("Slips in the shared code", "slip", "caught")
    with tempfile.TemporaryDirectory() as folder:
        package = Path(folder, "twinbayes")
        shutil.copytree(twinbayes.__path__[0], package, ignore=shutil.ignore_patterns("*.pyc"))
        assert tests_pass(folder)
        for name, (file, right, wrong) in SLIPS.items():
            source = (package / file).read_text(encoding="utf-8")
            assert right in source, f"{file} no longer has: {right}"
            (package / file).write_text(source.replace(right, wrong), encoding="utf-8")
            row(name, "no" if tests_pass(folder) else "yes")
            (package / file).write_text(source, encoding="utf-8")


if __name__ == "__main__":
    main()
