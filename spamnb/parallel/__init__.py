"""Batching, and running work in other threads and processes."""
