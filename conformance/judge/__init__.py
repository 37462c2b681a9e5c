"""Compares observations with the reference."""
