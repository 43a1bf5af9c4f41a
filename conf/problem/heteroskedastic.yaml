_target_: heteroskedastic
dim: 3
vary: [dim]
