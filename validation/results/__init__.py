"""What the judge and a calibration found, as data."""
