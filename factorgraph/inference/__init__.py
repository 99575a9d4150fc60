"""The calls that start inference, and what they return."""

from factorgraph._pickling.release_0_1 import old_names

__getattr__ = old_names(__name__)
