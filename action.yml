name: pattern
description: Find mistakes in an Argo CD repository, and tell each pull request what it does to every cluster
branding: {icon: git-pull-request, color: blue}

inputs:
  commands:
    description: Which of `lint`, `test` and `diff` to run. With none, the action only puts `pattern` on the PATH
    default: lint test diff
  fail-on:
    description: The consequences of a change that fail the job, such as `refused,immutable,data-loss`
    default: ""
  strict:
    description: Whether the warnings of `lint` fail the job too
    default: "false"
  comment:
    description: Whether to post the diff as a comment on the pull request
    default: "true"
  base:
    description: The revision that `diff` compares with. The default is the pull request's base branch
    default: ""
  folder:
    description: The folder of the repository, from the workspace
    default: .
  name:
    description: The name of the attached report and of the comment. Each use of the action in a pull request needs its own
    default: pattern-diff
  token:
    description: The token that posts the comment. It must be the workflow's own or an app's
    default: ${{ github.token }}
  version:
    description: The release to download. The default is that of the action itself
    default: ""
  address:
    description: The URL of a fork or a mirror that has the release
    default: ""
  sha256:
    description: The digest that the archive must have. The default is the one in the release's `SHA256SUMS`
    default: ""

outputs:
  report:
    description: The file that holds the diff as Markdown, if there is one
    value: ${{ steps.diff.outputs.markdown }}

runs:
  using: composite
  steps:
    - name: Install pattern
      id: install
      shell: bash
      env:
        COMMANDS: ${{ inputs.commands }}
        STRICT: ${{ inputs.strict }}
        COMMENT: ${{ inputs.comment }}
        PATTERN_VERSION: ${{ inputs.version }}
        PATTERN_ADDRESS: ${{ inputs.address }}
        PATTERN_SHA256: ${{ inputs.sha256 }}
      run: |
        # A misspelt input must not turn a check off.
        for command in ${COMMANDS//,/ }; do
          case $command in
            lint | test | diff) echo "$command=true" >> "$GITHUB_OUTPUT" ;;
            *) echo "::error::The input 'commands' takes lint, test and diff, and has '$command'."; exit 1 ;;
          esac
        done
        for flag in "$STRICT" "$COMMENT"; do
          case $flag in
            true | false) ;;
            *) echo "::error::The inputs 'strict' and 'comment' take true or false, and one is '$flag'."; exit 1 ;;
          esac
        done

        sh "$GITHUB_ACTION_PATH/packaging/install-own-release.sh" "$RUNNER_TEMP/pattern"
        echo "$RUNNER_TEMP/pattern" >> "$GITHUB_PATH"

    - name: Lint
      if: ${{ steps.install.outputs.lint == 'true' }}
      shell: bash
      env:
        FOLDER: ${{ inputs.folder }}
        STRICT: ${{ inputs.strict }}
      run: |
        # It runs from the workspace, since the paths of annotations start there.
        flags=(-o github)
        [ "$STRICT" = false ] || flags+=(--strict)
        pattern lint "${flags[@]}" -- "$FOLDER"

    # The later steps run after a failure too, which is when the diff helps most.
    - name: Test
      if: ${{ !cancelled() && steps.install.outcome == 'success' && steps.install.outputs.test == 'true' }}
      shell: bash
      working-directory: ${{ inputs.folder }}
      run: |
        if [ -d tests/golden ]; then
          pattern test
        else
          echo "::notice::'pattern test' did not run, since there is no folder tests/golden."
        fi

    - name: Diff
      id: diff
      if: ${{ !cancelled() && steps.install.outcome == 'success' && steps.install.outputs.diff == 'true' }}
      shell: bash
      working-directory: ${{ inputs.folder }}
      env:
        BASE: ${{ inputs.base }}
        FAIL_ON: ${{ inputs.fail-on }}
      run: |
        if [ -z "$BASE" ]; then
          if [ -z "$GITHUB_BASE_REF" ]; then
            echo "There is no diff, since this run is not for a pull request and the input 'base' is empty."
            exit 0
          fi
          # GitHub checks a pull request out as a merge, whose first parent is the base branch.
          if [[ $GITHUB_REF != refs/pull/*/merge || $(git rev-parse HEAD) != "$GITHUB_SHA" ]] ||
            ! git rev-parse --quiet --verify HEAD^2 > /dev/null; then
            echo "::error::The checkout is not the pull request's merge with its parents. Use the event pull_request," \
              "and give actions/checkout 'fetch-depth: 2' and no 'ref'. Or set the input 'base'."
            exit 1
          fi
          BASE=$GITHUB_BASE_REF
          git branch --force "$BASE" HEAD^1
        fi

        reports=$(mktemp -d "$RUNNER_TEMP/pattern-XXXXXX")
        flags=(-o markdown)
        [ -z "$FAIL_ON" ] || flags+=(--fail-on "${FAIL_ON// /}")
        status=0
        pattern diff "${flags[@]}" -- "$BASE" > "$reports/diff.md" || status=$?

        # A failure often comes with a report, and the next steps post that too.
        if [ -s "$reports/diff.md" ]; then
          pattern diff -o html -- "$BASE" > "$reports/diff.html" 2> /dev/null || true
          cat "$reports/diff.md" >> "$GITHUB_STEP_SUMMARY"
          printf 'markdown=%s\nhtml=%s\n' "$reports/diff.md" "$reports/diff.html" >> "$GITHUB_OUTPUT"
        fi
        # Status 1 only says that something differs.
        [ "$status" -le 1 ]

    - name: Attach the whole report
      id: page
      if: ${{ !cancelled() && steps.diff.outputs.html != '' }}
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.name }}
        path: ${{ steps.diff.outputs.html }}
        overwrite: true

    # The token of a fork's pull request cannot comment. Its diff is in the run's summary.
    - name: Comment
      if: >-
        ${{ !cancelled() && steps.diff.outputs.markdown != '' && inputs.comment == 'true'
        && github.event.pull_request.head.repo.full_name == github.repository }}
      shell: bash
      env:
        TOKEN: ${{ inputs.token }}
        NUMBER: ${{ github.event.pull_request.number }}
        NAME: ${{ inputs.name }}
        REPORT: ${{ steps.diff.outputs.markdown }}
        PAGE: ${{ steps.page.outputs.artifact-url }}
      run: |
        [ -z "$PAGE" ] || printf '\n[The whole report, as one HTML page](%s)\n' "$PAGE" >> "$REPORT"
        bash "$GITHUB_ACTION_PATH/packaging/comment-on-github.sh" "$NUMBER" "$NAME" "$REPORT"
