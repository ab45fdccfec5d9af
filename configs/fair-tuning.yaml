# Tuned against tuned: both models may choose their states, and plain pLSA its number of iterations.
#   plsa tune configs/fair-tuning.yaml --out results/fair-tuning
#   plsa evaluate results/fair-tuning/tuned.yaml
title: The paper's models on MovieLens 1M
dataset: movielens
split: {protocol: leave-one-out, repeats: 20, seed: 0}
models:
  Proposed: {model: prior-plsa, preset: paper}
  Hofmann: {model: plsa, preset: paper, early_stopping: false, max_iterations: 10}
  Pop: {model: pop}
tune:
  search:
    Proposed: {states: [4, 8, 16, 32], gamma: [1.05, 1.25, 2], beta: [2, 5, 10]}
    Hofmann: {states: [2, 4, 8, 16, 32], max_iterations: [3, 10, 30, 100, 300]}
