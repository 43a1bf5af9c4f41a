#!/usr/bin/env bash
# Set up, and run the tests. `--all` adds those marked slow. Further arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
unset PYTHONDONTWRITEBYTECODE # .venv is compiled on first import, or else at every start
scripts/setup.sh dev
export OPENBLAS_NUM_THREADS=1 # the workers already fill the cores
chosen="not slow"
if [ "${1:-}" = --all ]; then chosen=""; shift; fi
exec .venv/bin/python -m pytest --quiet --numprocesses auto --maxprocesses 8 --dist worksteal \
  -m "$chosen" "$@"
