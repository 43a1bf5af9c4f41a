#!/usr/bin/env bash
# Run tests against other releases of the dependencies. It needs uv. Further arguments go to pytest.
#   scripts/check_versions.sh newest   the kernels on Python 3.13 with the newest JAX, as a new user gets
#   scripts/check_versions.sh lowest   readers, reports and commands at pyproject.toml's lower bounds
set -euo pipefail
cd "$(dirname "$0")/.."
unset PYTHONDONTWRITEBYTECODE
case ${1:-} in
  newest)
    version=3.13 resolution=highest project=. tools=() marks="not slow"
    tests=(tests/kernels/test_{critical,curves,gap,product}.py mixjax/_{kernels,engine} mixjax/_rates/api.py) ;;
  lowest)
    version=3.11 resolution=lowest-direct project=".[bayes]" tools=(arviz numpyro statsmodels) marks=""
    tests=(tests/{tables,app,problems,runs,tempering}) ;;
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
"$uv" pip install --quiet --python "$python" --resolution $resolution --editable "$project"
"$uv" pip freeze --quiet --python "$python" --exclude-editable >"$work/chosen.txt"
"$uv" pip install --quiet --python "$python" --constraint "$work/chosen.txt" \
  mpmath pytest pytest-xdist "${tools[@]}"
"$python" -c 'import jax, sys; print("Python", sys.version.split()[0], "with JAX", jax.__version__)'
OPENBLAS_NUM_THREADS=1 "$python" -m pytest --quiet -p no:cacheprovider -m "$marks" "${tests[@]}" "$@"
