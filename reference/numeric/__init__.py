"""Number formats, dtypes, rounding and encoding."""
