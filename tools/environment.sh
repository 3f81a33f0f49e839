# Sourced by the other scripts: finds LLVM, Cargo and the Python environment, and moves to the project's root.
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

if [[ -z ${MLIR_SYS_220_PREFIX:-} ]] && ! MLIR_SYS_220_PREFIX=$(.cargo/llvm/bin/llvm-config --prefix 2>/dev/null); then
  # Where setup.sh will install it.
  if [[ $(uname) == Darwin ]]; then
    MLIR_SYS_220_PREFIX=$(brew --prefix)/opt/llvm@22
  else
    MLIR_SYS_220_PREFIX=/usr/lib/llvm-22
  fi
fi
export MLIR_SYS_220_PREFIX TABLEGEN_220_PREFIX=$MLIR_SYS_220_PREFIX
export LIBCLANG_PATH=${LIBCLANG_PATH:-$MLIR_SYS_220_PREFIX/lib}
export PATH=$PWD/.venv/bin:$MLIR_SYS_220_PREFIX/bin:$PATH:${CARGO_HOME:-$HOME/.cargo}/bin

# METALX_PROFILE=debug builds faster, and verifies the module after every pass.
export METALX_PROFILE=${METALX_PROFILE:-release}
cargo_flags=(--locked --workspace --profile "${METALX_PROFILE/debug/dev}")
built=${CARGO_TARGET_DIR:-target}/$METALX_PROFILE
plugin=$built/libmetalx.so
if [[ $(uname) == Darwin ]]; then
  plugin=$built/libmetalx.dylib
  export LIBRARY_PATH=$(brew --prefix)/lib${LIBRARY_PATH:+:$LIBRARY_PATH} # LLVM's libraries need Homebrew's zstd.
fi

# Shows a command, and runs it.
step() {
  printf '\n$ %s\n' "$*"
  "$@"
}

# Finds a conda client, or fails.
find_conda() {
  command -v micromamba || command -v mamba || command -v conda
}

# from_conda_forge PREFIX PACKAGE...
from_conda_forge() {
  "$(find_conda)" create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}"
}

# from_apt PACKAGE...
from_apt() {
  local sudo=()
  ((EUID == 0)) || sudo=(sudo)
  echo "Installing $*"
  "${sudo[@]}" apt-get update --quiet || echo "Some package lists were not updated; trying with the rest." >&2
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes --no-install-recommends "$@"
}
