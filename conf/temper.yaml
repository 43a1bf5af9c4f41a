defaults:
  - runtime
  - _self_
  - launcher: null
  - experiment: null
  - override hydra/job_logging: none

path: null      # the same as FILE...
power: 1.0      # of the likelihood, when the draws were made
var_name: null  # the observed variable, if there are several
clusters: null  # a file that labels each observation's cluster
latent: null    # the log-density of each cluster's own effects: a saved variable, or a file
params: null    # [NAME, ...] of saved variables, or a file
warmup: 0       # draws to leave out at the start of each chain
trust: false    # true if values that are all at least 0 really are log-densities
alpha: 0.05

table:          # how a text file or a workbook is written
  sep: null
  decimal: null
  encoding: null
  header_row: null
  sheet: null
