# Well specified: n times the excess tends to 0.5 for ERM and 1.5 for Gibbs.
defaults:
  - override /problem: bernoulli

replicates: 10000
estimator:
  gibbs:
    learning_rate: 0.5
