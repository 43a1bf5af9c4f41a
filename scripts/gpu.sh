#!/usr/bin/env bash
# Run the GPU tests and the card's benchmark, which writes gpu-benchmark.json. Nothing is installed.
# Set PYTHON to choose the interpreter. `--peak GB/s` gives the card's rated memory bandwidth.
set -euo pipefail
cd "$(dirname "$0")/.."
if ! nvidia-smi --list-gpus 2>/dev/null | grep GPU >/dev/null; then
  echo "Skipped: nvidia-smi finds no GPU on this machine."
  exit 0
fi
nvidia-smi --query-gpu=name,driver_version,memory.total --format=csv

# The first of these must start, or JAX would fall back to the CPU.
export JAX_PLATFORMS=${JAX_PLATFORMS:-cuda,cpu} XLA_PYTHON_CLIENT_PREALLOCATE=false
export PYTHONPATH=$PWD${PYTHONPATH:+:$PYTHONPATH}
for python in ${PYTHON:-python3 python .venv/bin/python} ""; do
  if [ -z "$python" ]; then
    echo "No Python here has a JAX that starts the GPU. Set PYTHON, or: scripts/setup.sh cuda" >&2
    exit 2
  fi
  if "$python" -c 'import jax, sys; print("JAX", jax.__version__, jax.devices(sys.argv[1]))' \
    "${JAX_PLATFORMS%%,*}"; then break; fi
done

status=0
if "$python" -c 'import mpmath, pytest' 2>/dev/null; then
  timeout 90 "$python" -m pytest --quiet -m gpu tests/engine/test_devices.py || status=1
else
  echo "The GPU tests need pytest and mpmath, and are skipped. The benchmarks check their own answers."
fi
"$python" scripts/benchmark.py card "$@" || status=1
exit $status
