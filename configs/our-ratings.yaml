# The ladder at its defaults, on every real set of ratings. `make tables` runs this.
title: The ladder
datasets:
  ML-1M: ml-1m
  ML-1M, last five: {dataset: ml-1m, split: {protocol: last-n}}
  ML-100K: ml-100k
  ML-small: ml-latest-small
  MovieTweetings: movietweetings
models:
  - global-mean
  - user-mean
  - pop
  - baseline
  - plsa
  - knn
  - prior-plsa
  - knn-baseline
  - factors
  - learned-knn
  - biased-factors
  - implicit-factors
  - time-factors
  - blend
  - bayes-factors
