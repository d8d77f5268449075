"""Benchmarks. Each module has a `run` that returns the rows of a table."""
