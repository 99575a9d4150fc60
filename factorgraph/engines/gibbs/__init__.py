"""Gibbs sampling, as an engine, and as annealing for the searches."""
