"""Cases as PyTorch source, in both directions."""
