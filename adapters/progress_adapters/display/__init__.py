"""Draw runs from Python: in a terminal, in a notebook, or as plain text."""
