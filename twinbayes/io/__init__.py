"""From files, frames and clusters to tables of typed columns."""
