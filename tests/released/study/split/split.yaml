dataset: simulated:users=20,items=15,ratings=140
split: {protocol: random, repeats: 1, seed: 0, fraction: 0.1}
