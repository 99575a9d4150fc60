"""The approximate engines, one to a file."""
