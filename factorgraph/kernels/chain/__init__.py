"""Kernels for chains: forward-backward, smoothing, Viterbi, ranking and sampling."""

from factorgraph._pickling.release_0_1 import old_names

__getattr__ = old_names(__name__)
