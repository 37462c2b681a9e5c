"""From pasted text to a case. The text is parsed, and never executed."""
