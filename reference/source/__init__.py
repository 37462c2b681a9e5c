"""Cases and values, written as PyTorch source and in words."""
