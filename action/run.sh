#!/usr/bin/env bash
# Runs the gate or one command, and writes the job summary. The exit code of mcpreel is an output.
set -euo pipefail
out=$(mktemp -d "$RUNNER_TEMP/mcpreel-report.XXXXXX")
report=$out/report.md
worst=0

args=()
if [ -n "${INPUT_ARGS//[[:space:]]/}" ]; then
  printf '%s' "$INPUT_ARGS" | xargs printf '%s\0' >"$out/args"
  while IFS= read -r -d '' word; do args+=("$word"); done <"$out/args"
fi

# Usage: run COMMAND [ARGUMENT…]
run() {
  local command=$1 code=0 reports=()
  shift
  case $command in
    test | run | diff | snapshot | check | fuzz | bench) reports=(--report "markdown=$out/$command.md" --report "sarif=$out/sarif/$command.sarif") ;;
  esac
  # The `+` form is for the bash of macOS, to which an empty array is unset.
  mcpreel "$command" ${reports[@]+"${reports[@]}"} "$@" ${args[@]+"${args[@]}"} </dev/null 2>&1 | tee "$out/log" || code=$?
  worst=$((code > worst ? code : worst))
  if [ ! -f "$out/$command.md" ]; then
    # Indented, the output is a block of code whatever it holds.
    { echo "### $([ "$code" = 0 ] && echo ✅ || echo ❌) mcpreel $command: exit code $code" && echo; } >"$out/$command.md"
    tail -n 40 "$out/log" | tr -d '\r' | cut -c 1-400 | sed 's/^/    /' >>"$out/$command.md"
  fi
  { cat "$out/$command.md" && echo; } >>"$report"
}

# A checkout usually lacks the base branch. If it cannot be fetched, `diff` says so.
fetched_base() {
  local depth=--no-tags
  [ "$(git rev-parse --is-shallow-repository)" = false ] || depth=--depth=1
  if git fetch --quiet "$depth" --end-of-options origin "$INPUT_BASE" >&2; then git rev-parse FETCH_HEAD; else echo "$INPUT_BASE"; fi
}

gate() {
  local recordings=
  [ -z "$(find -H "$INPUT_RECORDINGS" -name '*.yaml' -o -name '*.yml' 2>/dev/null)" ] || recordings=$INPUT_RECORDINGS
  run snapshot --check ${INPUT_SNAPSHOT:+"$INPUT_SNAPSHOT"}
  if [ -n "$INPUT_BASE" ]; then
    run diff "--base=$(fetched_base)" ${recordings:+"--traffic=$recordings"} ${INPUT_SNAPSHOT:+"$INPUT_SNAPSHOT"}
  fi
  if [ -n "$recordings" ] || [ "$INPUT_RECORDINGS" != recordings ]; then
    run test --yes "$INPUT_RECORDINGS"
  else
    echo "There are no recordings to test." >>"$report"
  fi
}

# A server's text must not be read as a workflow command.
resume=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$resume"
if [ -n "$INPUT_COMMAND" ]; then run "$INPUT_COMMAND"; else gate; fi
echo "::$resume::"

cat "$report" >>"$GITHUB_STEP_SUMMARY"
{
  echo "exit-code=$worst"
  echo "report=$report"
  [ ! -d "$out/sarif" ] || echo "sarif=$out/sarif"
} >>"$GITHUB_OUTPUT"
