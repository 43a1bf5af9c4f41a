# What every command shares.
seed: 0
precision: auto          # float64 | float32 | auto: float64, except on a TPU
device: auto             # cpu | gpu | tpu | auto: the best one present
compilation_cache: auto  # a folder | null | auto: ~/.cache/mixjax

distributed:
  coordinator: null      # HOST:PORT, or auto under Slurm
  processes: null
  process_id: null

wandb:
  mode: offline          # offline | online | disabled
  project: mixjax
  entity: null
  group: null            # the sweep's folder by default
  tags: []

hydra:
  run:
    dir: outputs/${oc.env:MIXJAX_RUN_NAME}
  sweep:
    dir: multirun/${oc.env:MIXJAX_RUN_NAME}
  # Hydra must write nothing into a folder before mixjax has checked that it may.
  output_subdir: null
  hydra_logging:
    root: {level: WARNING}
    loggers:
      hydra: {level: INFO}
      hydra_plugins: {level: INFO}
  callbacks:
    preflight:
      _target_: mixjax._app.adapter.preflight.Preflight
  help:
    template: |
      Usage: mixjax ${hydra.job.config_name} [KEY=VALUE ...]

      $APP_CONFIG_GROUPS
      Keys and defaults (docs/config.md explains each):

      $CONFIG
      Hydra's flags work too: -m, --cfg job, --config-dir DIR, hydra.run.dir=DIR.
