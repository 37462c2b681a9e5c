"""Runs inside a traced script's process. Like the executor, it needs only torch and Python 3.9."""
