"""`bayes-factors`: timeSVD++ with conjugate priors in place of tuning. `priors.py` tells its generative story."""
