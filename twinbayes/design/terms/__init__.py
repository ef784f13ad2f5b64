"""The terms of a formula: how they are parsed, and the columns that each gives on some rows."""
