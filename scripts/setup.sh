#!/usr/bin/env bash
# Create .venv with mixjax in it, unless it is up to date. Usage: scripts/setup.sh [EXTRAS]
# Set PYTHON to choose the interpreter.
set -euo pipefail
cd "$(dirname "$0")/.."

stamp=".venv/installed-${1:-base}"
if cmp -s pyproject.toml "$stamp"; then exit 0; fi

if [ ! -x .venv/bin/python ]; then
  supported='import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))'
  for python in ${PYTHON:-python3 python3.13 python3.12 python3.11} ""; do
    if [ -z "$python" ]; then
      echo "mixjax needs Python 3.11, 3.12 or 3.13. Install one, or set PYTHON to it." >&2
      exit 2
    fi
    if "$python" -c "$supported" 2>/dev/null; then break; fi
  done
  "$python" -m venv .venv
fi

echo "Installing mixjax into .venv ..." >&2
if command -v uv >/dev/null; then
  uv pip install --quiet --python .venv/bin/python --editable ".${1:+[$1]}"
else
  .venv/bin/python -m pip install --quiet --no-compile --editable ".${1:+[$1]}"
fi
cp pyproject.toml "$stamp"
