"""The exact engines, one to a file."""
