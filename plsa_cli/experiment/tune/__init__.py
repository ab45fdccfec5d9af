"""Choosing settings on validation ratings."""
