# The slope in ln|F| at a fixed n.
problem:
  m: [2, 4, 6, 8, 12]
  kappa: [1, 2, .inf]
n: [4096]
along: m
replicates: 4000
estimators: [erm]
