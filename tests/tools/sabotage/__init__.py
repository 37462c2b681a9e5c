"""Breaks each covered operator from its schema, and sees whether a run goes red."""
