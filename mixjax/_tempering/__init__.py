"""A likelihood's power, with the readers of samplers' output."""
