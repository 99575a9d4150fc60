"""`compare`, which runs several engines on one model."""
