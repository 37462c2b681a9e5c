"""What a run is to do: its options, its cells and their cases."""
