# Looks for mistakes, checks the golden files if there are any, and tells each merge request what it does to every cluster.
#
# GitLab's job token cannot comment. For the comment, put a project access token with the scope `api` into the masked
# variable PATTERN_GITLAB_TOKEN. Without it, the report is only in the job's log and artifacts.
pattern:
  stage: test
  image: docker.io/library/alpine:3
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    PATTERN_ADDRESS: "@ADDRESS@"
    PATTERN_VERSION: "@VERSION@"
    # The consequences of a change that fail the job, such as `refused,immutable,data-loss`.
    PATTERN_FAIL_ON: ""
    # `diff` needs the history back to where the branch started.
    GIT_DEPTH: "0"
  before_script:
    - apk add --no-cache curl git jq
  script:
    - |
      scratch=$(mktemp -d)
      curl -fsSL --proto-redir =https -o "$scratch/install.sh" "$PATTERN_ADDRESS/releases/download/v${PATTERN_VERSION#v}/install.sh"
      sh "$scratch/install.sh" "$scratch"
      PATH=$scratch:$PATH
    - |
      # All three run, since the diff helps most after a failure.
      failed=
      pattern lint || failed="$failed lint"
      if [ -d tests/golden ]; then
        pattern test --junit "$scratch/junit.xml" || failed="$failed test"
      else
        echo "'pattern test' did not run, since there is no folder tests/golden."
      fi
    - |
      if [ -n "${CI_MERGE_REQUEST_IID:-}" ]; then
        # The base gets the target branch's name, so that Applications which track that branch read it. A pipeline for
        # merged results has the target's tip, and any other the commit where the branch started.
        base=$CI_MERGE_REQUEST_TARGET_BRANCH_NAME
        git checkout --quiet --detach
        git branch --force "$base" "${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
        # Status 1 only says that something differs.
        pattern diff "$base" -o markdown ${PATTERN_FAIL_ON:+--fail-on "$PATTERN_FAIL_ON"} > "$scratch/diff.md" ||
          [ $? = 1 ] || failed="$failed diff"
        pattern diff "$base" -o html > "$scratch/diff.html" 2> /dev/null || true
        cat "$scratch/diff.md"
      fi
    - |
      rm -rf pattern-report && mkdir pattern-report
      for file in junit.xml diff.md diff.html; do
        [ ! -s "$scratch/$file" ] || cp "$scratch/$file" pattern-report/
      done
    - |
      if [ -s "$scratch/diff.md" ] && [ -n "${PATTERN_GITLAB_TOKEN:-}" ]; then
        api() { echo "PRIVATE-TOKEN: $PATTERN_GITLAB_TOKEN" | curl -fsS --header @- "$@"; }
        notes=$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes
        api -o "$scratch/user.json" "$CI_API_V4_URL/user"

        # Finds the comment of an earlier run, so that this one replaces it.
        earlier='' page=0 count=100
        while [ -z "$earlier" ] && [ "$count" = 100 ]; do
          page=$((page + 1))
          api -o "$scratch/notes.json" "$notes?per_page=100&page=$page"
          count=$(jq length "$scratch/notes.json")
          earlier=$(jq --slurpfile user "$scratch/user.json" 'map(select(.author.id == $user[0].id
            and (.body | startswith("<!-- pattern diff -->")))) | first | .id // empty' "$scratch/notes.json")
        done
        api -o /dev/null --data-urlencode "body@$scratch/diff.md" ${earlier:+--request PUT} "$notes${earlier:+/$earlier}"
      fi
    - |
      [ -z "$failed" ] || { echo "failed:$failed"; exit 1; }
  artifacts:
    when: always
    expose_as: pattern report
    paths: [pattern-report/]
    reports:
      junit: pattern-report/junit.xml
