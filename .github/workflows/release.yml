# From a tag such as v0.1.0, builds what a Mac needs and attaches it to a draft release: the wheel, and an archive with
# the command, the plugin and the runtime library. Only the plugin needs LLVM, since it is loaded by LLVM's mlir-opt.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    # Homebrew's libraries are built for the system that installs them, so the oldest runner serves the most users.
    runs-on: macos-15
    timeout-minutes: 90
    env:
      MACOSX_DEPLOYMENT_TARGET: "15.0"
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag is the version
        run: grep --fixed-strings --line-regexp "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - name: Build
        run: |
          tools/setup.sh --python .venv
          tools/within.sh pip wheel --no-deps --wheel-dir dist .
          tools/within.sh cmake -B build
          tools/within.sh cmake --build build
          name=metalx-$GITHUB_REF_NAME-macos-arm64
          tools/within.sh cmake --install build --prefix "$PWD/$name"
          tar czf "dist/$name.tar.gz" "$name"
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  # A new machine, on which nothing has installed LLVM 22.
  try:
    needs: build
    runs-on: macos-26
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - name: Run the command and a JAX example
        run: |
          mkdir unpacked
          tar xzf dist/*.tar.gz --strip-components 1 --directory unpacked
          pip install dist/*.whl
          library=$(python -c 'import metalx; print(metalx.library_path())')
          if otool -L unpacked/bin/metalx "$library" | grep /opt/homebrew; then
            echo "A released file needs Homebrew." >&2
            exit 1
          fi
          unpacked/bin/metalx run examples/softmax.mlir examples/logits.npy --device metal
          JAX_PLATFORMS=metalx,cpu python examples/jax/lattice_boltzmann.py

  publish:
    needs: try
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --draft --verify-tag
