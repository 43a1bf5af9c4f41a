"""What XLA makes of mixjax for a GPU, found without one."""
