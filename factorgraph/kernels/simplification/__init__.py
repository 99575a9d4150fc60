"""Finding what a question doesn't need, and the little work that is left for those parts."""
