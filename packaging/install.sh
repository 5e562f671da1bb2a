#!/bin/sh
# Downloads a release of `pattern` for this system, checks its digest, and puts the program into a folder.
#
#   sh install.sh [FOLDER]    # the default is ~/.local/bin
#
# PATTERN_VERSION chooses another release, and PATTERN_ADDRESS a fork or a mirror. With PATTERN_SHA256, the archive must
# have that digest, whatever the release's own list of checksums says.
set -eu

address=${PATTERN_ADDRESS:-@ADDRESS@}
version=${PATTERN_VERSION:-@VERSION@}
folder=${1:-$HOME/.local/bin}

fail() {
  echo "error: $1" >&2
  echo "hint: $2" >&2
  exit 1
}

program=pattern
case "$(uname -s) $(uname -m)" in
  "Linux x86_64") target=x86_64-unknown-linux-gnu ;;
  "Linux aarch64") target=aarch64-unknown-linux-gnu ;;
  "Darwin x86_64") target=x86_64-apple-darwin ;;
  "Darwin arm64") target=aarch64-apple-darwin ;;
  MINGW*" x86_64" | MSYS*" x86_64") target=x86_64-pc-windows-msvc program=pattern.exe ;;
  *) fail "there is no release for $(uname -s) on $(uname -m)" "build it from source with \`cargo install\`" ;;
esac
tag=v${version#v}
archive=pattern-$tag-$target.tar.gz

downloads=$(mktemp -d)
trap 'rm -rf "$downloads"' EXIT
download() {
  url=${address%/}/releases/download/$tag/$1
  curl --fail --silent --show-error --location --proto-redir =https --retry 3 --output "$downloads/$1" --url "$url" ||
    fail "cannot download \`$1\`" "check that the release $tag exists at the address"
}
download "$archive"

if [ -n "${PATTERN_SHA256:-}" ]; then
  expected=$(echo "$PATTERN_SHA256" | tr 'A-F' 'a-f')
else
  download SHA256SUMS
  expected=$(awk -v name="$archive" '$2 == name { print $1 }' "$downloads/SHA256SUMS")
fi
# macOS has only `shasum`.
found=$({ sha256sum 2>/dev/null || shasum -a 256; } <"$downloads/$archive" | cut -d ' ' -f 1)
if [ -z "$expected" ] || [ "$found" != "$expected" ]; then
  fail "\`$archive\` has the digest $found, and should have ${expected:-one that SHA256SUMS lists}" \
    "nothing was installed; if a second try fails too, the release or the mirror was altered"
fi

(cd "$downloads" && tar -xzf "$archive" "$program")
mkdir -p "$folder"
# The last step is a rename, so that nobody starts half a program.
cp "$downloads/$program" "$folder/.$program.$$"
mv -f "$folder/.$program.$$" "$folder/$program"
echo "Installed pattern ${tag#v} as $folder/$program" >&2
