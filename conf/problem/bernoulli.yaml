_target_: bernoulli
p: 0.3
vary: [p]
