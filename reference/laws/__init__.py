"""Operators whose values the reference does not predict, but whose calls must agree."""
