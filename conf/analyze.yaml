defaults:
  - runtime
  - table: default
  - _self_
  - problem: hypercube
  - launcher: null
  - experiment: null
  - override hydra/job_logging: none

gap:
  eta: 1.0
alpha: 0.05
serial: auto      # true | false | auto: whether the rows are consecutive in time
anytime: false    # true keeps the verdict valid however often it is computed; an unbounded loss needs loss_range
horizon: 1        # with anytime: how many dates ahead the forecasts were made
loss_range: null  # [LOW, HIGH] of the cells, or with table.target of the loss, known beforehand
kappa: 1.0        # the exponent of the reported margin

# With a `problem` in place of a FILE, this member of it is analysed.
n: 1024
member: 0
