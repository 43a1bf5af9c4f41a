# A real data set taken as the population, with a grid of regressors that grows with n.
defaults:
  - override /problem: diabetes

replicates: 10000
