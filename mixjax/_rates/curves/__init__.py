"""Slopes, verdicts, pooling and joining. Stored rows go in, and stored rows come out."""
