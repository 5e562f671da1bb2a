# Looks for mistakes, checks the golden files if there are any, and tells each pull request what it does to every cluster.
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
          # A pull request is checked out as a merge, whose first parent is the base branch.
          fetch-depth: 2
          persist-credentials: false

      - name: Find the version of pattern
        id: version
        env:
          REPOSITORY: ${{ vars.PATTERN_REPOSITORY }}
          REF: ${{ vars.PATTERN_REF || 'HEAD' }}
        run: |
          if [ -z "$REPOSITORY" ]; then
            echo "::error::Set the repository variable PATTERN_REPOSITORY to the git URL of pattern's source."
            exit 1
          fi
          commit=$(git ls-remote "$REPOSITORY" "$REF" "$REF^{}" | tail -n 1 | cut -f 1)
          echo "commit=${commit:-$REF}" >> "$GITHUB_OUTPUT"

      - uses: actions/cache@v4
        id: cache
        with:
          path: ~/.cargo/bin/pattern
          key: pattern-${{ runner.os }}-${{ runner.arch }}-${{ steps.version.outputs.commit }}

      - name: Build pattern
        if: steps.cache.outputs.cache-hit != 'true'
        env:
          REPOSITORY: ${{ vars.PATTERN_REPOSITORY }}
          COMMIT: ${{ steps.version.outputs.commit }}
        run: |
          rustup toolchain install stable --profile minimal
          cargo +stable install --locked --git "$REPOSITORY" --rev "$COMMIT" pattern

      - name: Lint
        id: lint
        run: pattern lint -o github

      - name: Test
        if: ${{ !cancelled() && steps.lint.outcome != 'skipped' && hashFiles('tests/golden/**') != '' }}
        run: pattern test

      - name: Diff
        id: diff
        # A failed test is when the diff helps most.
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        run: |
          git branch --force "$GITHUB_BASE_REF" HEAD^1
          # Status 1 only says that something differs. With 2 there is often a report too, which the next steps post.
          status=0
          pattern diff "$GITHUB_BASE_REF" -o markdown > "$RUNNER_TEMP/diff.md" || status=$?
          pattern diff "$GITHUB_BASE_REF" -o html > "$RUNNER_TEMP/diff.html" 2> /dev/null || true
          cat "$RUNNER_TEMP/diff.md" >> "$GITHUB_STEP_SUMMARY"
          [ ! -s "$RUNNER_TEMP/diff.md" ] || echo "has-report=true" >> "$GITHUB_OUTPUT"
          [ "$status" -le 1 ]

      - uses: actions/upload-artifact@v4
        id: page
        if: ${{ !cancelled() && steps.diff.outputs.has-report == 'true' }}
        with:
          name: pattern-diff
          path: ${{ runner.temp }}/diff.html

      - name: Comment
        # The token of a fork's pull request cannot comment. Its diff is in the run's summary.
        if: ${{ !cancelled() && steps.diff.outputs.has-report == 'true' && !github.event.pull_request.head.repo.fork }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          PAGE: ${{ steps.page.outputs.artifact-url }}
        run: |
          echo "[The whole report, as one HTML page]($PAGE)" >> "$RUNNER_TEMP/diff.md"
          issues=repos/$GITHUB_REPOSITORY/issues
          ours='.[] | select(.user.type == "Bot" and (.body | startswith("<!-- pattern diff -->"))) | .id'
          id=$(gh api --paginate "$issues/$NUMBER/comments" --jq "$ours" | tail -n 1)
          if [ -n "$id" ]; then
            gh api --silent --method PATCH "$issues/comments/$id" --field body=@"$RUNNER_TEMP/diff.md"
          else
            gh api --silent "$issues/$NUMBER/comments" --field body=@"$RUNNER_TEMP/diff.md"
          fi
