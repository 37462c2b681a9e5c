"""Runs cases on a target and judges what it did."""
