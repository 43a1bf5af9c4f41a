# Thresholds on a continuous x under 0/1 loss, which has no gradient: slopes -1 and -2/3.
defaults:
  - override /problem: tsybakov

problem:
  kappa: [1, 2]
  h0: 0.8
n: [64, 2048]
replicates: 3000
