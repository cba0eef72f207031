#!/usr/bin/env bash
# The whole loop, on the city server. It needs only Rust, and works in a scratch folder.
set -euo pipefail

cd "$(dirname "$0")/.."
cargo build --bin mcpreel --example city_server --example city_client
target=$(cargo metadata --format-version 1 --no-deps | sed 's/.*"target_directory":"\([^"]*\)".*/\1/')
PATH=$(cd "$target/debug" && echo "$PWD:$PWD/examples"):$PATH

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export MCPREEL_DB=$scratch/traffic.db

say() { printf '\n# %s\n' "$*"; }
run() { printf '$ %s\n' "$*" && "$@"; }
run_and_expect_findings() {
  local code=0
  run "$@" || code=$?
  [ "$code" = 1 ] || { echo "The exit code was $code, and should have been 1." >&2 && exit 1; }
}

say "A client starts its server through the recorder. Neither of them notices."
run city_client mcpreel record -- city_server

say "What did they say?"
run mcpreel log

say "Keep the session as a test. The forecast has the time in it, and that is masked by itself."
run mcpreel save -o recordings/city.yaml
run grep issued recordings/city.yaml
run mcpreel test

say "Write down what the server offers."
run mcpreel snapshot recordings/city.json -- city_server

say "The next release changes an answer, and no longer takes the call that we recorded."
run_and_expect_findings mcpreel test -- city_server --next

say "The diff shows that break from the schemas alone, with proof."
run_and_expect_findings mcpreel diff recordings/city.json --traffic recordings -- city_server --next

say "That was the tour."
