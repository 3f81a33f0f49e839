# The only place where metalx meets Apple's compiler and a Metal device. A hosted runner's GPU is paravirtual.
name: macOS

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  metal:
    strategy:
      fail-fast: false
      matrix:
        # xcode-27 is GitHub's label for macOS 27.
        os: [macos-15, macos-26, xcode-27]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    env:
      METALX_DEVICE: metal
    # Each step after the build runs even if an earlier one failed, so that one run shows everything.
    steps:
      - uses: actions/checkout@v4
      - name: Build
        id: build
        run: |
          tools/setup.sh --tests
          # With no script around it, as a user would.
          cargo build --locked --workspace --release
          source tools/environment.sh
          echo "$PATH" | tr : '\n' | head -2 >>"$GITHUB_PATH"
          echo "MLIR_SYS_220_PREFIX=$MLIR_SYS_220_PREFIX" >>"$GITHUB_ENV"
      - name: Doctor
        run: target/release/metalx doctor --bench
      - name: Doctor under Metal's API validation
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        env:
          MTL_DEBUG_LAYER: 1
        run: target/release/metalx doctor --report metalx-doctor-validated.txt
      - name: Runtime tests
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        run: "cargo test --locked --workspace --release --test runtime -- control:: language:: memory::"
      - name: Lit suite
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        run: lit --succinct --verbose test
      - name: Wheel
        id: wheel
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        run: |
          pip wheel --no-deps --wheel-dir dist .
          pip install dist/*.whl
      - name: JAX examples
        if: ${{ !cancelled() && steps.wheel.outcome == 'success' }}
        run: |
          pip install --requirement examples/jax/requirements.txt
          for example in examples/jax/*.py; do python "$example"; done
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: ${{ matrix.os }}
          path: |
            metalx-doctor*.txt
            dist/*.whl
