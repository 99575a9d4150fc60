"""What users build: the graph, its stores and views, tables, and the graph frozen for inference."""
