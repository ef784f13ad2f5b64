"""Answers to an analyst's questions: effects, contrasts, and draws for ArviZ."""
