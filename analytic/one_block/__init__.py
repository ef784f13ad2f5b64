"""The lectures' regression: all the weights share one Gaussian prior."""
