#!/usr/bin/env bash
# Set up, and run the headline experiment. Arguments are passed on to `mixjax rates`.
set -euo pipefail
cd "$(dirname "$0")/.."
unset PYTHONDONTWRITEBYTECODE # .venv is compiled on first import, or else at every start
scripts/setup.sh
exec .venv/bin/mixjax rates experiment=example3 "$@"
