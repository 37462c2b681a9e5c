"""From failures to findings: shrinking, conditions and grouping."""
