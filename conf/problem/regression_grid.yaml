_target_: regression_grid
points: 100  # for each of three coefficients
vary: [points]
