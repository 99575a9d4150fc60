"""Painters that write source code for other programs to draw."""
