"""The groups of rows that scripts/benchmark.py measures."""
