#!/usr/bin/env bash
# Runs the README's `sh` blocks as they are written, in a fresh clone of the last commit and in a bare environment.
# It builds everything from nothing, so it takes longer than CI may.
set -euo pipefail
cd "$(dirname "$0")/.."

clone=$(mktemp -d)
trap 'rm -rf "$clone"' EXIT
git clone --quiet . "$clone"
cd "$clone"
awk '/^```/ { inside = ($0 == "```sh"); next } inside' README.md >readme.sh
[[ -s readme.sh ]]
unset MLIR_SYS_220_PREFIX TABLEGEN_220_PREFIX LIBCLANG_PATH CARGO_TARGET_DIR PYTHONPATH VIRTUAL_ENV "${!METALX_@}"
bash -euxo pipefail readme.sh | tee output
grep --quiet '^metalx:0' output
echo "The README's commands work."
