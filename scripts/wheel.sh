#!/usr/bin/env bash
# Builds a wheel that brings its own libraries into dist/, and tests it in a fresh environment outside the
# checkout. It is for $PYTHON, by default one that the newest JAX runs on. Arguments go to CMake.
set -euo pipefail
source "$(dirname "$0")/setup.sh"

install_packages "${build_packages[@]}" python3-dev python3-venv
python=${PYTHON:-$(recent_python)}
make_environment "${python:=python3}" requirements-wheel.txt .venv-wheel
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$root"

echo "Building the wheel."
export PATH=$root/.venv-wheel/bin:$PATH
CMAKE_ARGS="-DHLORACLE_PORTABLE_WHEEL=ON $*" CMAKE_BUILD_PARALLEL_LEVEL=$(nproc) pip wheel --quiet --no-deps \
  --disable-pip-version-check --no-build-isolation --config-settings build-dir=build-wheel --wheel-dir "$scratch/plain" .
# The CUDA libraries are the machine's own, and are loaded only for the cublas backend.
auditwheel repair --exclude 'libcublas*' --exclude 'libcudart*' --wheel-dir "$scratch/whole" "$scratch"/plain/*.whl
wheel=dist/$(basename "$scratch"/whole/*.whl)
mkdir -p dist
cp "$scratch"/whole/*.whl "$wheel"

python -m venv "$scratch/venv"
pinned=scripts/requirements-newest.txt
python -c 'import sys; sys.exit(sys.version_info < (3, 12))' || pinned=scripts/requirements.txt
"$scratch/venv/bin/pip" install --quiet --disable-pip-version-check --no-compile --constraint "$pinned" \
  "${wheel}[jax]" mpmath pytest pytest-xdist diffrax equinox optax
cd "$scratch"
env -u PYTHONPATH -u PYTHONDONTWRITEBYTECODE venv/bin/pytest --quiet --numprocesses "$(nproc)" -k 'not flax and not tf32' \
  "$root"/python/tests/{test_*,wheel_checks}.py
echo "Built and tested $wheel"
