"""Plans a run, works through its cells and gathers the findings."""
