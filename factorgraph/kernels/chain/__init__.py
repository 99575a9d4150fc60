"""Kernels for chains: forward-backward, smoothing and Viterbi."""
