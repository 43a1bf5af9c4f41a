# @package _global_
# One Slurm job per run. A job that times out is requeued, and continues from its saved points.
defaults:
  - override /hydra/launcher: submitit_slurm

device: cpu

hydra:
  launcher:
    timeout_min: 60
    max_num_timeout: 20
    signal_delay_s: 60
    cpus_per_task: 2
