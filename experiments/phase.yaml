# Where the fast rate ends: the slope against kappa, beside the one that psi predicts.
problem:
  kappa: [1, 1.2, 1.5, 2, 4, .inf]
n: [128, 512, 2048, 8192]
replicates: 2000
