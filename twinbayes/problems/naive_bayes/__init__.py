"""The naive Bayes problem."""
