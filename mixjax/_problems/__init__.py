"""Built-in families: functions from a sample size to a list of problems."""
