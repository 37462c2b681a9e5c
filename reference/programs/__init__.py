"""Steps that run as one function, so that nothing between them can be seen."""
