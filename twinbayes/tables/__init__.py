"""From users' tables and files to the design matrix."""
