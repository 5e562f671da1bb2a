# A tag vX.Y.Z publishes the archives, the wheels and the sidecar image. Nothing is published unless every system builds.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
defaults:
  run:
    shell: bash

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that Cargo.toml has this version and this address
        # The action, the hook, the installer and `pattern init` all take the two from there.
        run: |
          for line in "version = \"${GITHUB_REF_NAME#v}\"" "repository = \"$GITHUB_SERVER_URL/$GITHUB_REPOSITORY\""; do
            grep -qxF "$line" Cargo.toml || { echo "::error file=Cargo.toml::It needs the line $line"; exit 1; }
          done

  build:
    needs: check
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, image: amd64}
          - {runner: ubuntu-24.04-arm, image: arm64}
          - {runner: macos-15}
          - {runner: macos-15-intel}
          - {runner: windows-2025, ending: .exe}
    runs-on: ${{ matrix.runner }}
    env:
      BINARY: target/dist/pattern${{ matrix.ending }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install Rust
        run: rustup toolchain install stable --profile minimal --component llvm-tools --no-self-update && rustup default stable
      - name: Do without Visual C++'s runtime library
        if: runner.os == 'Windows'
        run: echo "RUSTFLAGS=-Ctarget-feature=+crt-static" >> "$GITHUB_ENV"
      - name: Build
        run: .ci/build-dist
      - name: Pack
        run: python packaging/pack binary "$BINARY" "$(rustc --print host-tuple)" target/release-files
      - name: Install the wheel, and use it outside the checkout
        run: |
          python -m pip install --no-index target/release-files/*.whl
          pattern test
          bash packaging/try-installed.sh
      - uses: actions/upload-artifact@v4
        with:
          name: files-${{ matrix.runner }}
          path: target/release-files
          if-no-files-found: error

      - name: Build the sidecar image
        if: matrix.image
        env:
          IMAGE: pattern:${{ matrix.image }}
        run: |
          install -D "$BINARY" "$RUNNER_TEMP/binary/pattern"
          docker build --file Containerfile --build-context "binary=$RUNNER_TEMP/binary" --tag "$IMAGE" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          docker run --rm "$IMAGE" --version
          docker save --output "$RUNNER_TEMP/image.tar" "$IMAGE"
      - uses: actions/upload-artifact@v4
        if: matrix.image
        with:
          name: image-${{ matrix.image }}
          path: ${{ runner.temp }}/image.tar

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          pattern: files-*
          merge-multiple: true
          path: target/release-files
      - uses: actions/download-artifact@v5
        with:
          pattern: image-*
          path: target/images
      - name: Push the sidecar image
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          for architecture in amd64 arm64; do
            docker load --input "target/images/image-$architecture/image.tar"
            docker tag "pattern:$architecture" "$image-$architecture"
            docker push "$image-$architecture"
          done
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
      - name: Publish the files, with their checksums
        run: |
          packaging/pack finish target/release-files
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes target/release-files/*

  # PyPI must know this workflow as a trusted publisher first. Then set the repository variable PUBLISH_TO_PYPI to true.
  pypi:
    needs: publish
    if: vars.PUBLISH_TO_PYPI == 'true'
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: files-*
          merge-multiple: true
          path: dist
      - run: rm dist/*.tar.gz
      - uses: pypa/gh-action-pypi-publish@release/v1

  # Uses what was just published as a user would, on each system.
  try:
    needs: publish
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./
        with:
          commands: test
