path: null         # the same as FILE

# What the cells are: give kind, or target and loss.
kind: null         # loss | score | log_likelihood | likelihood
target: null       # the column of true outcomes
loss: null         # a name from mixjax.losses
level: null        # for loss=pinball: a number, or the column with each row's

# What the columns are. Each must be named by some key.
columns: null      # the predictors: [a,b], or all
ignore: null       # the columns to leave out: [a,b], or rest
id: null           # the columns that tell the examples apart
time: null         # the outcome's date: a column, or [year,month]
time_format: null  # for strptime, such as %d/%m/%Y; or number
issued: null       # the date on which each forecast was made
predictor: null    # in a long table, the column that names the predictor
value: null        # in a long table or several files, the column of values
transpose: false   # true if each predictor is a row
weight: null       # the rows' weights, for an exact population
count: null        # the rows' counts, for a sample
cluster: null      # the column that groups dependent rows, or false
test_share: null   # if the rows are folds: the share of the data in each test fold

# Which rows count.
where: null        # {COLUMN: VALUE}: keep only these rows
repeats: error     # error | mean | keep
missing: error     # error | drop_rows | drop_predictors
trust: null        # columns or rows that a check refused, and that are right

# How the file is written.
sep: null
decimal: null      # comma | point
encoding: null
header_row: null   # counted from 1; 0 for no header
sheet: null
