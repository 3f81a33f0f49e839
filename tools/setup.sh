#!/usr/bin/env bash
# Installs what is missing: LLVM and MLIR 22, and Rust.
#
#   --python FOLDER   also makes an environment there, with a Python that is new enough for JAX
#   --tests           also installs the Python packages of the tests, in .venv
#
# It knows Debian 12 and macOS with Homebrew. The Homebrew branch is untried.
set -euo pipefail
source "$(dirname "$0")/environment.sh"

install_from_debian() {
  local package missing=()
  for package in build-essential ca-certificates clang-22 cmake curl git libclang-22-dev libmlir-22-dev \
    libpolly-22-dev libzstd-dev llvm-22-dev llvm-22-tools mlir-22-tools python3-venv zlib1g-dev; do
    [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>&1) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} == 0)) || from_apt "${missing[@]}"
}

install_from_homebrew() {
  local formula
  for formula in cmake llvm@22 python@3.12 zstd; do
    brew list "$formula" &>/dev/null || brew install "$formula"
  done
}

install_rust() {
  local wanted present
  wanted=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
  present=$(rustc --version 2>/dev/null | cut -d. -f2) || true
  ((${present:-0} < ${wanted#*.})) || return 0
  if ! command -v rustup >/dev/null; then
    curl --proto '=https' --fail --silent --show-error https://sh.rustup.rs | sh -s -- -y --default-toolchain "$wanted"
  fi
  rustup override set "$wanted"
  rustup run "$wanted" true
  if (($(rustc --version | cut -d. -f2) < ${wanted#*.})); then
    echo "setup.sh: $(command -v rustc) is older than Rust $wanted; put rustup's ~/.cargo/bin first in PATH" >&2
    exit 1
  fi
}

# JAX needs Python 3.12, and Debian 12 has 3.11.
create_venv() {
  local python folder=$1
  [[ ! -x $folder/bin/pip ]] || return 0
  for python in python3.12 python3.13 python3.14 python3; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null; then
      "$python" -m venv "$folder"
      return
    fi
  done
  if find_conda >/dev/null; then
    mkdir -p "$folder"
    from_conda_forge "$(cd "$folder" && pwd)/python" python=3.12
    "$folder/python/bin/python" -m venv "$folder"
  else
    python3 -m venv "$folder/uv"
    "$folder/uv/bin/pip" install --quiet uv
    "$folder/uv/bin/uv" venv --quiet --allow-existing --seed --python 3.12 "$folder"
  fi
}

if [[ $(uname) == Darwin ]]; then
  install_from_homebrew
elif command -v apt-get >/dev/null; then
  install_from_debian
elif [[ ! -x $MLIR_SYS_220_PREFIX/bin/mlir-tblgen ]]; then
  echo "setup.sh: install LLVM, Clang and MLIR 22, and set MLIR_SYS_220_PREFIX to the folder that holds them" >&2
  exit 1
fi
install_rust

if [[ ${1:-} == --python ]]; then
  create_venv "${2:?say where to make the environment}"
elif [[ ${1:-} == --tests ]] && ! cmp -s test/requirements.txt .venv/requirements.txt; then
  create_venv .venv
  .venv/bin/pip install --quiet --disable-pip-version-check --requirement test/requirements.txt
  cp test/requirements.txt .venv/
fi
