# Your own table, given as table.path=FILE with its table.* keys. Its excess risk decays exponentially.
defaults:
  - override /problem: table

n: [4, 8, 16, 32, 64, 128, 256, 512]
replicates: 10000
