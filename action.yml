name: skillproof
description: Check Agent Skills over MCP, with annotations and a job summary. Needs Rust 1.95 or later on the runner.

inputs:
  command:
    description: run, fuzz, host or lint.
    default: run
  args:
    description: The command's arguments, on any number of lines. Quotes group words; nothing is expanded.
    default: ""
  working-directory:
    description: Where to run, and to look for skillproof.toml.
    default: "."

outputs:
  exit-code:
    description: 0 verified, 1 a violation or drift, 2 wrong usage, 3 incomplete.
    value: ${{ steps.run.outputs.exit-code }}

runs:
  using: composite
  steps:
    - id: source
      name: Identify the source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        digest=$(find . \( -name .git -o -name node_modules -o -path ./target \) -prune -o -type f -exec shasum {} + | sort | shasum)
        echo "key=skillproof-$RUNNER_OS-$RUNNER_ARCH-${ImageOS:-}-${digest%% *}" >> "$GITHUB_OUTPUT"

    # Restoring and saving apart keeps the binary even when the check fails the job.
    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/skillproof
        key: ${{ steps.source.outputs.key }}

    - id: install
      name: Install skillproof
      shell: bash
      run: |
        # Away from the workspace, whose rust-toolchain.toml would choose the compiler.
        cd "$GITHUB_ACTION_PATH"
        root="$RUNNER_TEMP/skillproof"
        [ -x "$root/bin/skillproof" ] || cargo install --locked --path . --root "$root"
        echo "$root/bin" >> "$GITHUB_PATH"

    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/skillproof
        key: ${{ steps.source.outputs.key }}

    - id: run
      name: Run skillproof
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_ARGS: ${{ inputs.args }}
      run: |
        finish() {
          echo "exit-code=$1" >> "$GITHUB_OUTPUT"
          exit "$1"
        }
        refuse() {
          echo "::error title=skillproof::$1"
          finish 2
        }
        case "$INPUT_COMMAND" in
          run | fuzz | host | lint) ;;
          *) refuse "The command must be run, fuzz, host or lint." ;;
        esac
        out=$(mktemp -d "$RUNNER_TEMP/skillproof.XXXXXX")
        words=(--report "github=$out/annotations" --report "markdown=$out/summary.md")

        # xargs reads quotes as a shell does, but expands and runs nothing.
        if [[ $INPUT_ARGS == *[![:space:]]* ]]; then
          xargs printf '%s\0' <<< "${INPUT_ARGS//$'\\\n'/ }" > "$out/args" || refuse "A quote in args is not closed on its line."
          while IFS= read -r -d '' word; do words+=("$word"); done < "$out/args"
        fi

        # The log quotes the target, whose text must not pass for a workflow command.
        resume=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
        echo "::stop-commands::$resume"
        code=0
        skillproof "$INPUT_COMMAND" "${words[@]}" 2>&1 || code=$?
        printf '\n::%s::\n' "$resume"

        if [ -f "$out/summary.md" ]; then
          cat "$out/annotations"
          if grep -q '^skillproof [^:]*: the reference server ' "$out/summary.md"; then
            echo "::warning title=skillproof::Only the built-in reference server was checked. Name yours in args or skillproof.toml."
          fi
          # GitHub drops a summary of more than 1 MiB.
          head -c 1000000 "$out/summary.md" >> "$GITHUB_STEP_SUMMARY"
        else
          echo "::error title=skillproof::Exit code $code and no report; the log says why."
        fi
        finish "$code"
