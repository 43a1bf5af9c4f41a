# A continuous class with eta_local = 1/3: n times the excess tends to 2.5 for ERM and 8.5 for Gibbs.
defaults:
  - override /problem: heteroskedastic

n: [128, 4096]
replicates: 1200
estimator:
  gibbs:
    learning_rate: 0.25
