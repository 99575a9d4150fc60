"""What users build: the graph, its stores and views, tables, and the graph frozen for inference."""

from factorgraph._pickling.release_0_1 import old_names

__getattr__ = old_names(__name__)
