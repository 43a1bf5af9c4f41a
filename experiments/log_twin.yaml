# Example 2: log loss, though mixable, learns as slowly as 0/1 loss on the same classifiers.
problem:
  kappa: [1, 2, .inf]
  loss: log
estimators: [erm, two_part, gibbs]
estimator:
  gibbs:
    learning_rate: eta_star/2
  two_part:
    learning_rate: eta_star/2
