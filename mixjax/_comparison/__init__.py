"""Which predictors could be the best: differences, intervals and dependence in time."""
