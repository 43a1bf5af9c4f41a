defaults:
  - runtime
  - _self_
  - launcher: null
  - experiment: null
  - override hydra/job_logging: none

path: null      # the same as FILE...
power: 1.0      # of the likelihood, when the draws were made
var_name: null  # the observed variable, if there are several
clusters: null  # a file with one column, which labels each observation's cluster
alpha: 0.05
