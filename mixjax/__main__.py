"""``python -m mixjax``."""

from mixjax._app.cli import main

main()
