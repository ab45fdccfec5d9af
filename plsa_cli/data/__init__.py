"""Ratings: reading, the catalogue, simulation and splits."""
