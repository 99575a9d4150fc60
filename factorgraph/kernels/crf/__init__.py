"""Kernels for training a CRF: sparse layers, and the steps of L-BFGS, OWL-QN and Adam."""
