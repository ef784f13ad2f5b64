"""The evidence from posterior draws, by bridge sampling."""
