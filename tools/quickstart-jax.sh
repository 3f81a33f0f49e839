#!/usr/bin/env bash
# Installs what is missing, makes the environment .venv-jax with JAX and metalx in it, and runs an example there.
set -euo pipefail
source "$(dirname "$0")/environment.sh"

step tools/setup.sh --python .venv-jax
step .venv-jax/bin/pip install --disable-pip-version-check .
step env JAX_PLATFORMS=metalx,cpu .venv-jax/bin/python examples/jax/lattice_boltzmann.py
printf '\nTo use it yourself: source .venv-jax/bin/activate; export JAX_PLATFORMS=metalx,cpu\n'
