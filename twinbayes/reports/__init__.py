"""Results as text, as pages and as files. Everything here is a function of a result."""
