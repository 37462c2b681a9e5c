"""The two fronts of a run, the command line and the pytest plug-in, and the other commands."""
