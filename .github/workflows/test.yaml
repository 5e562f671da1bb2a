name: test
on:
  pull_request:
  push:
    branches: [main]
concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true
permissions:
  contents: read
defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install Rust
        run: rustup toolchain install stable --profile minimal --no-self-update && rustup default stable
      - name: Test
        run: cargo test --locked --no-fail-fast
        env:
          # The usual folder lies behind a link on macOS, and on another drive than the checkout on Windows.
          TMPDIR: ${{ runner.temp }}
          TMP: ${{ runner.temp }}

  # The lints, and the tests against real servers. Their tools come from Debian and conda-forge.
  everything:
    runs-on: ubuntu-24.04
    container: docker.io/library/rust:1.95-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: rustup component add clippy rustfmt
      - run: apt-get update && apt-get install -y python3-yaml && .ci/run
