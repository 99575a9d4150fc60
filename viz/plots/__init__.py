"""The public plots. Each decides what to show."""
