#!/usr/bin/env bash
# Times the release binary, and prints the tables of docs/performance.md. Linux only.
set -euo pipefail
cd "$(dirname "$0")/.."
target=${CARGO_TARGET_DIR:-target}
cargo build --release
rustc -O --edition 2024 bench/main.rs -o "$target/bench"
# On one core, the recorder's work cannot hide beside the relay's.
taskset -c 0 "$target/bench" relay "$target/release/mcpreel"
"$target/bench" commands "$target/release/mcpreel"
bench/http.sh "$target/release/mcpreel"
ulimit -n 4096
"$target/bench" streams "$target/release/mcpreel"
