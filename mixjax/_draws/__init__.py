"""Samplers' output in: pointwise log-likelihoods and parameter draws."""
