"""One module for each table. Its `run()` yields the rows, and its docstring is the heading."""
