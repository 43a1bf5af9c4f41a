# The headline: the fast rate under stochastic mixability, and Example 3's slower ones.
problem:
  m: [8, log2]
  kappa: [1, 2, .inf]
estimators: [erm, gibbs, adaptive_gibbs]
estimator:
  gibbs:
    learning_rate: eta_star/2  # as in the paper
