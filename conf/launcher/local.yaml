# @package _global_
# Jobs side by side on this machine's cores.
defaults:
  - override /hydra/launcher: joblib

hydra:
  launcher:
    n_jobs: -1
  job:
    env_set:
      XLA_PYTHON_CLIENT_PREALLOCATE: "false"  # otherwise the first job takes 75% of a GPU
