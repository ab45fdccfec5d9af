# The most accurate set-up that we have found, chosen on the development split.
title: The record on MovieLens 1M
dataset: movielens
split: {protocol: random, repeats: 1, seed: 0}
models:
  Record:
    model: blend
    members:
      - {model: bayes-factors, factors: 63, max_iterations: 160, chains: 2, rank: 192}
      - {model: bayes-factors, factors: 47, likelihood: gaussian}
      - learned-knn
      - knn-baseline
      - factors
      - time-factors
