_target_: tsybakov
kappa: 2
h0: 1.0
vary: [kappa, h0]
