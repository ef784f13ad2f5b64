"""From formulas, frames and arrays to the columns of a regression, and their summary."""
