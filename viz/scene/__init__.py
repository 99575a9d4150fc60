"""A diagram before it is drawn. Nothing here uses matplotlib."""
