"""Learning from samples: estimators, their bounds, Monte Carlo rates and inference."""
