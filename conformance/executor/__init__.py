"""The separate process that runs cases on torch, and its client."""
