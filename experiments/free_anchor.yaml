# With the anchor's label free, an estimator that ignores the data is seen to fail.
problem:
  kappa: [1, 2, .inf]
  free_anchor: true
n: [1024, 4096, 16384, 65536]
estimators: [erm, gibbs, ignore_data]
estimator:
  gibbs:
    # Not eta_star/2: the last members have an eta* near 1/n, too low to learn even the anchor.
    learning_rate: 1.0
