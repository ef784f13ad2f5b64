"""The jobs that people run: analyses, checks and comparisons."""
