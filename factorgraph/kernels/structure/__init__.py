"""Kernels on a graph's shape and zeros: pruning, searching, ordering and finding cliques."""
