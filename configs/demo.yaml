title: The paper's models on planted communities
dataset: simulated
split: {protocol: leave-one-out, repeats: 5, seed: 0}
models:
  Proposed: {model: prior-plsa, preset: paper, states: 4}
  Hofmann: {model: plsa, preset: paper, states: 4}
  Pop: {model: pop}
