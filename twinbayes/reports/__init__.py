"""Reports: what the judge found, as data, as text and as a page."""
