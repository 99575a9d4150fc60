"""Training a window CRF: its loss, and the optimisers."""
