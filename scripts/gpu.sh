#!/usr/bin/env bash
# Run the GPU tests and the benchmark. `--peak GB/s` gives the card's rated memory bandwidth.
set -euo pipefail
cd "$(dirname "$0")/.."
if ! nvidia-smi --list-gpus 2>/dev/null | grep -q GPU; then
  echo "Skipped: nvidia-smi finds no GPU on this machine."
  exit 0
fi
nvidia-smi --query-gpu=name,driver_version,memory.total --format=csv
scripts/setup.sh "dev,bench,${MIXJAX_CUDA:-cuda}"
# With this, JAX fails if it cannot use the card, instead of falling back to the CPU.
export JAX_PLATFORMS=cuda,cpu XLA_PYTHON_CLIENT_PREALLOCATE=false
.venv/bin/python -m pytest --quiet tests/core tests/rates tests/inference
.venv/bin/python scripts/benchmark.py "$@"
