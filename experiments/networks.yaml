# @package _global_
# Ever wider networks for one truth: dim/2 goes from 18 to 36, and the learning coefficient from 13.5 to 17.
defaults:
  - override /problem: linear_network

problem:
  widths: [[6, 3, 6], [6, 4, 6], [6, 5, 6], [6, 6, 6]]
  vary: [widths]
n: [1000]
replicates: 64
estimators: [gibbs]
estimator:
  gibbs:
    learning_rate: 1
