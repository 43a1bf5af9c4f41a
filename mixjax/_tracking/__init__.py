"""Logging to wandb."""
