"""The calls that start inference, and what they return."""
