"""Models that repeat one step through time."""
