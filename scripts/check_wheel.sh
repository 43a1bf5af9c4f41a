#!/usr/bin/env bash
# Build a wheel from the sdist, and run the headline preset from it, outside the checkout.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh dev
python=$PWD/.venv/bin/python
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$python" -m build --outdir "$work" >"$work/build.log" 2>&1 || { cat "$work/build.log"; exit 1; }
cd "$work"
# The dependencies come from .venv; mixjax itself must come from the wheel.
"$python" -m pip install --quiet --no-deps --target site ./*.whl
export PYTHONPATH=$work/site
"$python" -c 'import os, mixjax; assert mixjax.__file__.startswith(os.environ["PYTHONPATH"])'
"$python" site/bin/mixjax rates experiment=example3 'n=[4,8]' problem.m=2 replicates=50 \
  compilation_cache=null wandb.mode=disabled hydra.run.dir=run >run.log 2>&1 || { cat run.log; exit 1; }
test -s run/report.html
echo "The wheel runs outside the checkout."
