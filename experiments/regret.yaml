# Learners that are safe on every sequence, and still fast where the problem is stochastically mixable.
problem:
  m: 3
  kappa: [1, 2, .inf]
n: [256, 2048, 8192]
replicates: 64
estimators: [hedge, adahedge, squint, mlpol]
estimator:
  hedge:
    learning_rate: 4.08*n**-0.5  # sqrt(8 ln|F| / n), which is best for the worst sequence
