"""Drives the kernels of search: branch and bound for the MAP, and counting for sums."""
