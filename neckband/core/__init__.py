"""What every other part shares."""
