# `list-blend` at its defaults against tuned baselines, on every real set. `make tables` tunes and runs this.
title: Top-N lists
datasets:
  ML-1M: ml-1m
  ML-1M, last five: {dataset: ml-1m, split: {protocol: last-n}}
  ML-1M, by date: {dataset: ml-1m, split: {protocol: date, cutoff: 2000-12-30, known_users_only: true}}
  ML-100K: ml-100k
  ML-100K, last five: {dataset: ml-100k, split: {protocol: last-n}}
  ML-small: ml-latest-small
  ML-small, last five: {dataset: ml-latest-small, split: {protocol: last-n}}
  MovieTweetings: movietweetings
  MovieTweetings, last five: {dataset: movietweetings, split: {protocol: last-n}}
  Gowalla:
    dataset: gowalla
    ranking: {k: 20}
    # The published settings. `ease` would take 7 GB and minutes for each fit.
    models: {list-blend: null, ials: null, rp3beta: {neighbours: 777, alpha: 0.566, beta: 0.001}}
    tune: {search: {rp3beta: {}}}
ranking: {k: 10}
models: [list-blend, ease, ials, rp3beta]
