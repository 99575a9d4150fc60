"""Arrays, labels, checks, formatting and threads. Nothing here knows of graphs."""
