"""The closed-form twins."""
