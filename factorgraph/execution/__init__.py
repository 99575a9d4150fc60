"""Packs a graph's tables for the kernels, and drives them. Nothing here is an engine."""
