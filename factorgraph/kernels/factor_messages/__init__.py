"""Kernels that pass messages on the factor graph itself, and read beliefs off them."""
