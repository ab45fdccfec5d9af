# The recipe for top-N lists: free prediction also learns what a user chooses to rate.
title: Top-N lists on MovieLens 1M
dataset: movielens
split: {protocol: random, repeats: 1, seed: 0}
ranking: {k: 10}
models:
  free-plsa: {model: prior-plsa, prediction: free, states: 64, gamma: 1.05}
  prior-plsa: {model: prior-plsa}
  biased-factors: {model: biased-factors}
