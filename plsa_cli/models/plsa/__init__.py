"""Probabilistic latent semantic analysis for ratings. With the paper open, start at `reference.py`.

The paper is Adalbjörnsson et al., "Conjugate priors for Gaussian emission pLSA recommender systems" (2016).
"""
