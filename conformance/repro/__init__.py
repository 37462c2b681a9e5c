"""Scripts that fail while a defect is there."""
