#!/usr/bin/env bash
# Compile mixjax's programs for an H100, which need not be there, and check what they would need.
# It installs XLA's GPU compiler into a folder of its own, since JAX would otherwise look for a card.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh dev
version=$(.venv/bin/python -c 'from importlib.metadata import version; print(version("jaxlib"))')
compiler=$PWD/.venv/gpu-compiler-$version
if [ ! -e "$compiler/installed" ]; then
  .venv/bin/uv pip install --quiet --python .venv/bin/python --target "$compiler" --no-deps \
    "jax-cuda12-pjrt==$version" "jax-cuda12-plugin==$version" nvidia-cuda-nvcc-cu12
  touch "$compiler/installed"
fi
export PYTHONPATH=$compiler${PYTHONPATH:+:$PYTHONPATH} JAX_PLATFORMS=cpu
exec .venv/bin/python scripts/compile_for_gpu.py "$@"
