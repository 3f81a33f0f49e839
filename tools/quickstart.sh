#!/usr/bin/env bash
# Installs what is missing, builds metalx, lowers an example through mlir-opt, shows its MSL and runs it.
set -euo pipefail
source "$(dirname "$0")/environment.sh"

tools/setup.sh
step cargo build "${cargo_flags[@]}"
step mlir-opt --load-pass-plugin="$plugin" --stablehlo-to-metal examples/softmax.mlir -o "$built/softmax.mlir"
step "$built/metalx" compile "$built/softmax.mlir" --emit msl
step "$built/metalx" run "$built/softmax.mlir" examples/logits.npy --stats
