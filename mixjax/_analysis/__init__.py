"""One table's conclusions: the whole analysis, ensembles and the bound on eta*."""
