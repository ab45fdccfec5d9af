# `make ladder` runs this on the random split, and again on each user's last five ratings.
title: The ladder on MovieLens 1M
dataset: movielens
split: {protocol: random, repeats: 1, seed: 0}
models:
  - global-mean
  - user-mean
  - pop
  - baseline
  - plsa
  - knn
  - prior-plsa
  - knn-baseline
  - learned-knn
  - factors
  - biased-factors
  - implicit-factors
  - time-factors
  - blend
  - bayes-factors
