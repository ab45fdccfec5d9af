"""Latent factor models fitted by gradient descent, from plain factors to timeSVD++ (Koren, 2009)."""
