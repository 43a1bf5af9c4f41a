defaults:
  - runtime
  - table: default
  - _self_
  - launcher: null
  - experiment: null
  - override hydra/job_logging: none

learner: mlpol       # mlpol | boa | adahedge | squint | follow_the_leader | aggregating | {_target_: ...}
horizon: null        # how many dates ahead the forecasts were made; give this or table.issued
forget: 1.0          # below 1, older dates count for less
outcome_range: null  # [LOW, HIGH], for learner=aggregating under square loss
