"""Runs cases on one open target, judges them, and classifies what fails."""
