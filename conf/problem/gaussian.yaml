_target_: gaussian
mu: 0.0
sigma: 2.0
nodes: 32
vary: [mu, sigma, nodes]
