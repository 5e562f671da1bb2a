# Runs `pattern lint`, runs `pattern test` if there are golden files, and tells each pull request what it does to every cluster.
name: pattern

on:
  pull_request:
  push:
    branches: [main, master]

concurrency:
  group: pattern-${{ github.ref }}
  cancel-in-progress: true

permissions:
  contents: read

jobs:
  pattern:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
        with:
          # A pull request is checked out as a merge, and the diff needs its parents.
          fetch-depth: 2
          persist-credentials: false

      # The repository that publishes pattern's releases, and the release to download.
      - uses: @ACTION@
        with:
          # The consequences of a change that fail the job, such as `refused,immutable,data-loss`.
          fail-on: ""
