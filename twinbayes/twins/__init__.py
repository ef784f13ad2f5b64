"""`solve`, `build` and `sample`, which send a problem to its twins."""
