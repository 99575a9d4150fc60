"""Gibbs sampling: eight chains side by side, a block of variables at a time."""
