path: null        # the same as FILE
kind: null        # loss | score | log_likelihood | likelihood
weight: null
count: null
id: null
cluster: null
sep: null
decimal: null
encoding: null
header_row: null  # counted from 1; 0 for no header
sheet: null
predictor: null
value: null
repeats: error    # error | mean
transpose: false
target: null
loss: null        # a name from mixjax.losses
level: null       # for loss=pinball: a number, or the column with each row's
time: null        # the column with the outcome's date
where: null       # {COLUMN: VALUE}: keep only these rows
columns: null     # keep only these predictors
missing: error    # error | drop_rows | drop_predictors
