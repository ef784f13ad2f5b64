"""A course in worked examples: short scripts, and one page that shows what they do."""

from twinbayes.lectures.page import write_lectures

__all__ = ["write_lectures"]
