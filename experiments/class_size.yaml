# The slope in ln|F| at a fixed n, from 2^2 to 2^4096 predictors.
problem:
  m: [2, 8, 32, 128, 512, 4096]
  kappa: [1, 2, .inf]
n: [65536]
along: m
replicates: 500
estimators: [erm]
