"""Every timing in docs/speed.md, as Markdown. A ratio over 1 means that twinbayes is faster."""

import argparse
from importlib import import_module

# Whole commands go first: a child process starts with its parent's peak memory.
PARTS = {
    "waiting": "waiting_time",
    "streaming": "streaming",
    "fitting": "closed_form_speed",
    "interfaces": "closed_form_speed",
    "formulas": "formula_speed",
    "predicting": "closed_form_speed",
    "nuts": "sampling_speed",
    "weak": "sampling_speed",
    "naive_bayes": "naive_bayes",
    "frequentist": "other_calls",
    "other_calls": "other_calls",
    "checks": "other_calls",
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"of: {', '.join(PARTS)}")
    for part in parser.parse_args().parts:
        getattr(import_module(PARTS[part]), part)()
