# @package _global_
# As slurm_cpu, with one GPU per job. A job that finds no GPU fails instead of using the CPU.
defaults:
  - override /hydra/launcher: submitit_slurm

device: gpu

hydra:
  launcher:
    timeout_min: 60
    max_num_timeout: 20
    signal_delay_s: 60
    cpus_per_task: 2
    gpus_per_node: 1  # left out if gres or gpus_per_task asks for GPUs
  job:
    env_set:
      XLA_PYTHON_CLIENT_PREALLOCATE: "false"
      # The card is this job's alone.
      XLA_CLIENT_MEM_FRACTION: ${oc.env:XLA_CLIENT_MEM_FRACTION,${oc.env:XLA_PYTHON_CLIENT_MEM_FRACTION,"0.9"}}
