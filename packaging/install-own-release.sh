#!/bin/sh
# Runs install.sh for the release that this checkout describes. The action and the pre-commit hook use it, so the
# revision that a user names for those also chooses the program.
set -eu
here=$(dirname "$0")
from_manifest() {
  sed -n "s/^$1 = \"\(.*\)\"\$/\1/p" "$here/../Cargo.toml" | head -n 1
}

PATTERN_ADDRESS=${PATTERN_ADDRESS:-$(from_manifest repository)}
PATTERN_VERSION=${PATTERN_VERSION:-$(from_manifest version)}
export PATTERN_ADDRESS PATTERN_VERSION
exec sh "$here/install.sh" "$@"
