"""Choosing and averaging models by their evidence."""
