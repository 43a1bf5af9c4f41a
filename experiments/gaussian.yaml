# Misspecified, with eta* = 1/4: n times the excess is 2 for ERM and 6 for Gibbs.
defaults:
  - override /problem: gaussian

replicates: 10000
estimator:
  gibbs:
    learning_rate: 0.125
