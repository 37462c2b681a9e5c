"""The profiles of a run."""
