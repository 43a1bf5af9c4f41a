"""Results on disk, and everything drawn from them: figures, HTML and wandb."""
