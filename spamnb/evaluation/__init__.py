"""Measure accuracy: datasets, splits, metrics and the report."""
