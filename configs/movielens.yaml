title: "Table 2: MovieLens 1M"
dataset: movielens
split: {protocol: leave-one-out, repeats: 20, seed: 0}
models:
  Proposed: {model: prior-plsa, preset: paper, states: 32, alpha: 0.5, beta: 3, gamma: 1.25}
  Hofmann: {model: plsa, preset: paper, states: 32}
  Pop: {model: pop}
# The paper's argument: without the prior, and with no early stop, EM overfits.
curves:
  Proposed: {model: prior-plsa, preset: paper, max_iterations: 300, tolerance: 0}
  No prior and no early stop: {model: plsa, preset: paper, early_stopping: false, max_iterations: 300, tolerance: 0}
published:
  Proposed: {rmse: 0.9052, mae: 0.7094}
  Hofmann: {rmse: 0.9471, mae: 0.7395}
  Pop: {rmse: 0.9877, mae: 0.7892}
