dataset: simulated:users=20,items=15,ratings=140
split: {protocol: random, repeats: 1, seed: 0, fraction: 0.1}
models:
  factors: {model: factors, user_shrinkage: null, item_shrinkage: null, popularity_prior: true, factors: 4,
    item_penalty: 0.02, user_penalty: 0.04, user_bias_penalty: 0.0, item_bias_penalty: 0.0, factor_shrinkage: 2.0,
    start: random, start_deviation: 0.01, method: sgd, learning_rate: 0.032, max_iterations: 30, tolerance: 0.0}
  blend:
    model: blend
    members:
    - {model: baseline, user_shrinkage: null, item_shrinkage: null, popularity_prior: false, max_iterations: 10,
      tolerance: 0.0001}
    - {model: factors, user_shrinkage: null, item_shrinkage: null, popularity_prior: true, factors: 96,
      item_penalty: 0.05, user_penalty: 0.04, user_bias_penalty: 0.0, item_bias_penalty: 0.0, factor_shrinkage: 2.0,
      start: random, start_deviation: 0.01, method: sgd, learning_rate: 0.032, max_iterations: 30, tolerance: 0.0}
    ridge: 30.0
  default blend: {model: blend, members: null, ridge: 30.0}
  multinomial: {model: prior-plsa, user_shrinkage: null, item_shrinkage: null, popularity_prior: true,
    preset: null, states: 2, normalisation: baseline, q: 5.0, emission: multinomial, prediction: forced,
    restarts: 1, calibrate: true, variance_floor: 0.01, max_iterations: 100, tolerance: 1.0e-05, alpha: 0.5,
    beta: 2.0, gamma: 1.25, nu: 2.0}
tuned_on: scored-6382a84a.csv
