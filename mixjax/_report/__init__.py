"""Results in words, figures and HTML."""
