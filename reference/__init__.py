"""What a fill, a scalar or a zero-dim tensor must do. Standard library only."""
