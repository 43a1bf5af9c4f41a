# With the anchor's label free, an estimator that ignores the data is seen to fail.
problem:
  kappa: [1, 2, .inf]
  free_anchor: true
estimators: [erm, gibbs, ignore_data]
