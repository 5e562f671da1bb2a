#!/usr/bin/env bash
# Runs `init`, `render` and `diff` with the `pattern` on the PATH, in a new folder, and fails unless they work.
set -euo pipefail
scratch=$(mktemp -d)
trap 'cd / && rm -rf "$scratch"' EXIT
cd "$scratch"

pattern init shop >/dev/null
cd shop
git init --quiet
git -c core.autocrlf=false add .
git -c user.name=test -c user.email=test@example.com commit --quiet --message Start

pattern render --cluster oslo >../rendered.yaml
grep -q 'CURRENCY: NOK' ../rendered.yaml

echo 'storefront: {replicas: 7}' >values/values-oslo.yaml
status=0
pattern diff >../diff.txt || status=$?
[ "$status" = 1 ]
grep -q '+ *replicas: 7' ../diff.txt
echo "$(command -v pattern): init, render and diff work"
