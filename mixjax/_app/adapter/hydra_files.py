"""The files that Hydra would write over whatever is there, before mixjax has claimed the folder."""

from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf, read_write

_SWEEP_CONFIG = "multirun.yaml"


def sweep_config_file(config: DictConfig) -> dict[str, str]:
    """What Hydra's sweeper is about to write. Once mixjax has written it, that changes nothing."""
    return {_SWEEP_CONFIG: OmegaConf.to_yaml(config)}


def take_over_output_subdir(config: DictConfig) -> str | None:
    """Stop Hydra from saving a job's configs, and return the subfolder that the user wants them in."""
    hydra = config.hydra
    subfolder = hydra.output_subdir
    if subfolder is not None:
        with read_write(hydra):
            hydra.output_subdir = None
            hydra.overrides.hydra.append("hydra.output_subdir=null")  # each job is composed anew
    return subfolder


def job_config_files(composed: DictConfig, subfolder: str | None) -> dict[str, str]:
    """The three files of ``hydra.output_subdir``, by their names in the job's folder."""
    if subfolder is None:
        return {}
    parts = {
        "config.yaml": composed,
        "hydra.yaml": HydraConfig.instance().cfg,
        "overrides.yaml": HydraConfig.get().overrides.task,
    }
    return {str(Path(subfolder, name)): OmegaConf.to_yaml(part) for name, part in parts.items()}
