#!/usr/bin/env bash
# Builds hloracle and runs all the tests. Arguments go to CMake.
set -euo pipefail
source "$(dirname "$0")/setup.sh"

install_packages "${build_packages[@]}" "${test_packages[@]}"
set_up_python
python=$(recent_python)
[[ -z $python ]] || make_environment "$python" requirements-newest.txt .venv-newest
build -DHLORACLE_TESTS=ON -DHLORACLE_PYTHON_PACKAGE=ON -DPython_EXECUTABLE="$HLORACLE_PYTHON" \
  -DHLORACLE_ABI3_PYTHON="$python" "$@"
cd "$root"
ctest --test-dir build --parallel "$(nproc)" --output-on-failure
.venv/bin/pytest --quiet --numprocesses "$(nproc)" --durations 5
PYTHONPATH=$root/build/python .venv/bin/pytest --quiet --numprocesses "$(nproc)" python/tests

if [[ -z $python ]]; then
  echo "Skipped the tests against $(head -1 scripts/requirements-newest.txt): it needs Python 3.12 or later, with venv."
  exit 0
fi
HLORACLE_PYTHON=$root/.venv-newest/bin/python .venv-newest/bin/pytest --quiet --numprocesses "$(nproc)" \
  tests/test_{current_xla,known_xla_faults,shardings,walkthrough,xla_runner}.py
