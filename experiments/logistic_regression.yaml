# A correct model in 3 dimensions: n times the excess tends to 1.5 for ERM and 3 for Gibbs.
defaults:
  - override /problem: logistic_regression

problem:
  dim: 3
n: [256, 3200]
replicates: 2000
precision: float32  # Gibbs is nearly all of the time
estimator:
  gibbs:
    particles: 48
    steps: 4
