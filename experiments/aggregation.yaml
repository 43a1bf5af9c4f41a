# Choosing a predictor has slope -1/2 and averaging has -1. Only star keeps that at a high quantile.
defaults:
  - override /problem: two_predictors

n: [128, 256, 512, 1024, 2048]
replicates: 20000
statistic: [mean, 0.99]
estimators: [erm, gibbs, progressive_mixture, star]
estimator:
  gibbs:
    learning_rate: 0.5
