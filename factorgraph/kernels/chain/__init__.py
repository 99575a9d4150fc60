"""Kernels for chains: forward-backward, smoothing, Viterbi, ranking and sampling."""
