"""Metrics and comparisons, from predictions alone."""
