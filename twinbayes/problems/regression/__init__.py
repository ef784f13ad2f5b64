"""The regression problem."""
