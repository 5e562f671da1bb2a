name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable
      - name: Build
        run: .ci/build-dist && cp target/dist/pattern pattern
      - name: Check the version and the golden files
        run: |
          test "$(./pattern --version)" = "pattern ${GITHUB_REF_NAME#v}"
          ./pattern test
      - name: Pack
        run: |
          mkdir completions
          for shell in bash fish zsh; do ./pattern completions "$shell" > "completions/pattern.$shell"; done
          tar -czf "pattern-$GITHUB_REF_NAME-$(rustc --print host-tuple).tar.gz" pattern completions LICENSE README.md
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: pattern-*.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: |
          sha256sum pattern-*.tar.gz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes pattern-*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
