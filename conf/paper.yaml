defaults:
  - runtime
  - _self_
  - launcher: null
  - experiment: null
  - override hydra/job_logging: none

size: full  # full | small
