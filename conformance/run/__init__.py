"""Plans a run, works through its cells and yields its events."""
