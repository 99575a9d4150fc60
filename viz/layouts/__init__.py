"""Places a scene's nodes, and finds its edges a way. No run differs from another."""
