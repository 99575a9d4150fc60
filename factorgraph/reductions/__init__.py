"""Reductions: smaller problems, with the way in for evidence and the way out for answers."""
