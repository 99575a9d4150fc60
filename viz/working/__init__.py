"""The working behind an engine's messages: which tables each one multiplies, and what it sums."""
