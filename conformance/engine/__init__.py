"""Does the work of cells, yields typed events, and assembles results."""
