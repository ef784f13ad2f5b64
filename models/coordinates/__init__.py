"""For each family, the coordinates in which NUTS samples `build`'s model, and the rows it sees."""
