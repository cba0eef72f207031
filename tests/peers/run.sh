#!/usr/bin/env bash
# Installs the peers at pinned versions, and tests against them. It needs Node 22, Python 3.11, git, curl and jq.
set -euo pipefail
cd "$(dirname "$0")"
npm ci --silent --ignore-scripts
python3 -m venv .venv
.venv/bin/pip install --quiet --disable-pip-version-check -r requirements.txt
cargo build --examples
cargo test --test peers "$@"
