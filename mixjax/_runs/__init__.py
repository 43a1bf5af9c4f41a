"""What every command shares: its config, its result's base class, folders, pages, figures and wandb."""
