"""The searches over distributions: for an estimator's worst case, and for the minimax lower bound."""
