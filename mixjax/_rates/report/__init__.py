"""A stored result as words, tables, figures, LaTeX and wandb's curves."""
