# @package _global_
# Zhang's estimator on a hundred million predictors.
defaults:
  - override /problem: regression_grid

problem:
  points: 465
n: [1024, 2048, 4096]
estimators: [erm, gibbs]
estimator:
  gibbs:
    learning_rate: 1
