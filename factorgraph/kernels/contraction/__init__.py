"""The table interpreter: kernels that run a schedule of products and sums of tables."""
