"""Experiments written against the public names alone. Copy one to start your own."""
