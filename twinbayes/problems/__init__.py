"""Problems: a prior and data, checked once. They hold no inference."""
