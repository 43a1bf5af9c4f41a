#!/usr/bin/env bash
# Set up, and run the tests. Arguments are passed on to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
unset PYTHONDONTWRITEBYTECODE # .venv is compiled on first import, or else at every start
scripts/setup.sh dev
export OPENBLAS_NUM_THREADS=1 # the workers already fill the cores
exec .venv/bin/python -m pytest --quiet --numprocesses auto --maxprocesses 8 --dist worksteal "$@"
