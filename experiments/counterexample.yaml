# Example 3's distributions, found by search: under no condition, under kappa = 2, and under mixability.
defaults:
  - override /problem: worst_case

problem:
  kappa: [.inf, 2, 1]
estimators: [erm, adaptive_gibbs, minimax_floor]
replicates: 20000
