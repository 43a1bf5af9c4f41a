"""Inference from one table: comparisons, bounds on eta*, and the whole analysis."""
