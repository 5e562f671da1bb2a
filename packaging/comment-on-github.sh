#!/usr/bin/env bash
# Posts a report as a comment on a pull request, or replaces the comment that an earlier run posted under the same name.
#
#   TOKEN=… comment-on-github.sh NUMBER NAME REPORT
set -euo pipefail
number=$1
mark="<!-- $2 -->"
report=$3
issues=$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues

# The token goes through standard input, since other users of the machine can see a command's arguments.
api() {
  echo "Authorization: Bearer $TOKEN" |
    curl --fail-with-body --silent --show-error --header @- --header "Accept: application/vnd.github+json" "$@"
}

# Anybody can write the mark, so only a bot's comment counts as ours.
earlier=
for ((page = 1; ; page++)); do
  comments=$(api "$issues/$number/comments?per_page=100&page=$page")
  earlier=$(jq -j --arg mark "$mark" \
    'map(select(.user.type == "Bot" and (.body | endswith($mark)))) | last | .id // empty' <<<"$comments")
  if [ -n "$earlier" ] || [ "$(jq -j length <<<"$comments")" -lt 100 ]; then
    break
  fi
done

jq --raw-input --slurp --arg mark "$mark" '{body: (. + "\n" + $mark)}' <"$report" >"$report.json"
send=(--header "Content-Type: application/json" --data-binary "@$report.json")
if [ -n "$earlier" ]; then
  api "${send[@]}" --request PATCH "$issues/comments/$earlier" >/dev/null
else
  api "${send[@]}" "$issues/$number/comments" >/dev/null
fi
