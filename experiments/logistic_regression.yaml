# A correct model in 10 dimensions: n times the excess tends to 5 for ERM and 10 for Gibbs.
defaults:
  - override /problem: logistic_regression

n: [400, 3200]
replicates: 400
