"""The results format and everything that is rendered from it."""
