"""A wandb workspace for the metrics that the commands log."""

from typing import TYPE_CHECKING

from mixjax._app.commands import COMMANDS
from mixjax._errors import InputError
from mixjax._runs.tracker import require_login

if TYPE_CHECKING:
    from wandb_workspaces.workspaces import Workspace


def build_workspace(entity: str, project: str) -> "Workspace":
    import wandb_workspaces.workspaces as workspaces

    sections = [
        workspaces.Section(name=name, panels=panels, is_open=True)
        for command in COMMANDS.values()
        for name, panels in command.result_type()._dashboard().items()
    ]
    return workspaces.Workspace(entity=entity, project=project, name="mixjax", sections=sections)


def save_dashboard(path: str) -> str:
    """Save the workspace to the service, and return its address."""
    parts = path.split("/")
    if len(parts) != 2 or not all(parts):
        raise InputError(f"Give the wandb project as ENTITY/PROJECT, not {path!r}.")
    require_login("mixjax dashboard")
    workspace = build_workspace(*parts)
    try:
        return workspace.save().url
    except Exception as error:  # the service's client raises many kinds
        raise InputError(
            f"wandb did not save the workspace ({error}). Check that {path} exists."
        ) from error
