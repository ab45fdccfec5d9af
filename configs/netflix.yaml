# Needs your own copy: plsa download --dataset netflix --from PATH
# The published figures are from Tim Althoff's lecture "Recommender Systems: Latent Factor Models".
# The blend's is the Grand Prize's threshold.
title: The ladder on the Netflix probe set
dataset: netflix
probe: netflix/probe.txt
models:
  - global-mean
  - user-mean
  - pop
  - baseline
  - knn
  - prior-plsa
  - knn-baseline
  - learned-knn
  - factors
  - biased-factors
  - implicit-factors
  - time-factors
  - blend
  - bayes-factors
published:
  global-mean: {rmse: 1.1296}
  user-mean: {rmse: 1.0651}
  pop: {rmse: 1.0533}
  knn: {rmse: 0.94}
  learned-knn: {rmse: 0.91}
  factors: {rmse: 0.90}
  biased-factors: {rmse: 0.89}
  time-factors: {rmse: 0.876}
  blend: {rmse: 0.8563}
