"""How graphs, tables, plans and posteriors show in a notebook."""
