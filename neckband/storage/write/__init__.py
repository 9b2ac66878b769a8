"""Recording to a store."""
