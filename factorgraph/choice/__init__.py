"""Choosing a tree of reductions and engines for each question. Start at `Planner.choose`."""
