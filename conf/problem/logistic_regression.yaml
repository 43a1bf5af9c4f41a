_target_: logistic_regression
dim: 10
signal: 1.0
vary: [dim, signal]
