"""The engine that finds a MAP as a minimum cut."""
