# Needs your own copy: plsa download --dataset eachmovie --from PATH
title: "Table 1: EachMovie"
dataset: eachmovie
split: {protocol: leave-one-out, repeats: 20, seed: 0}
models:
  Proposed: {model: prior-plsa, preset: paper, states: 32, alpha: 0.5, beta: 1.92, gamma: 1.075}
  Hofmann: {model: plsa, preset: paper, states: 32}
  Pop: {model: pop}
curves:
  Proposed: {model: prior-plsa, preset: paper, beta: 1.92, gamma: 1.075, max_iterations: 300, tolerance: 0}
  No prior and no early stop: {model: plsa, preset: paper, early_stopping: false, max_iterations: 300, tolerance: 0}
published:
  Proposed: {rmse: 1.2191, mae: 0.9394}
  Hofmann: {rmse: 1.2690, mae: 0.9898}
  Pop: {rmse: 1.3715, mae: 1.0914}
