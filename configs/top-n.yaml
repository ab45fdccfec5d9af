# Top-N lists: ours beside the baselines that reviewers expect. `plsa tune top-n` tunes those for nDCG.
title: Top-N lists on MovieLens 1M
dataset: movielens
split: {protocol: random, repeats: 1, seed: 0}
ranking: {k: 10}
models:
  free-plsa: {model: prior-plsa, prediction: free, states: 64, gamma: 1.05}
  prior-plsa: {model: prior-plsa}
  biased-factors: {model: biased-factors}
  list-blend: {model: list-blend}
  ease: {model: ease}
  ials: {model: ials}
  rp3beta: {model: rp3beta}
