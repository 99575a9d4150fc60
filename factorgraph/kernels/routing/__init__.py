"""Keeping the edges of a picture clear of its nodes."""
