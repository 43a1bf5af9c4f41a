_target_: hypercube
m: 8               # points, up to 10,000; or log2 or sqrt, for a class that grows with n
kappa: 1           # the margin exponent, from 1 to inf
h0: 0.5
loss: zero_one     # zero_one | log
free_anchor: false
vary: [m, kappa, h0, loss, free_anchor]  # a list under one of these gives one family per value
