"""What every regression's posterior offers, whatever its prior."""
