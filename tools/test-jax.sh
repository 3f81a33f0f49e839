#!/usr/bin/env bash
# Tests the built PJRT plugin and the Python package: all under the newest supported JAX, and under the oldest the parts
# that reach JAX's private names.
set -euo pipefail
source "$(dirname "$0")/environment.sh"

tools/setup.sh --tests
oldest=.venv/oldest-jax
[[ -x $oldest/bin/pip ]] || python -m venv $oldest
$oldest/bin/pip install --quiet --disable-pip-version-check jax==0.11.0 pytest pytest-xdist

status=0
pytest --quiet --numprocesses auto test/jax || status=1
$oldest/bin/pytest --quiet --numprocesses auto test/jax/test_{backend,callbacks,distributed,linalg,process}.py || status=1
exit $status
