_target_: linear_network
widths: [6, 4, 6]  # of the input, each hidden layer and the output
rank: 3
prior_sd: 1.0
vary: [rank, prior_sd]
