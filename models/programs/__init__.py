"""Models written as programs. `program.py` is the place to start."""
