"""Elimination orders: greedy heuristics, annealing and nested dissection."""
