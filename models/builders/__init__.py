"""Functions that build common graphs."""
