#!/usr/bin/env bash
# Run tests against other releases of the dependencies. It needs uv. Further arguments go to pytest.
#   scripts/check_versions.sh newest   the kernels on Python 3.13 with the newest JAX, as a new user gets
#   scripts/check_versions.sh lowest   kernels, readers and commands at pyproject.toml's lower bounds
set -euo pipefail
cd "$(dirname "$0")/.."
case ${1:-} in
  newest) version=3.13 resolution=highest
    tests=(tests/core mixjax/_core mixjax/_api/rates.py) ;;
  lowest) version=3.11 resolution=lowest-direct tests=(tests/core/test_curves.py tests/tables tests/app) ;;
  *) echo "Give newest or lowest." >&2; exit 2 ;;
esac
shift
uv=$(command -v uv || echo .venv/bin/uv)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# pyenv hides the versions that are not selected.
for folder in "${PYENV_ROOT:-$HOME/.pyenv}"/versions/"$version".*/bin; do
  if [ -x "$folder/python" ]; then version=$folder/python; fi
done
"$uv" venv --quiet --python "$version" "$work/venv"
python=$work/venv/bin/python
"$uv" pip install --quiet --python "$python" --resolution $resolution --editable .
"$uv" pip install --quiet --python "$python" mpmath pytest pytest-xdist
"$python" -c 'import jax, sys; print("Python", sys.version.split()[0], "with JAX", jax.__version__)'
OPENBLAS_NUM_THREADS=1 "$python" -m pytest --quiet -p no:cacheprovider "${tests[@]}" "$@"
