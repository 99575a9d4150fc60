"""Chains that are given as arrays of scores: `infer_chain`, and the passes that it runs."""
