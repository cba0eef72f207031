#!/usr/bin/env bash
# Installs the peers at pinned versions, and tests against them. It needs Node 22, Python 3.11, git, curl, jq,
# chromium and tmux.
set -euo pipefail
cd "$(dirname "$0")"
npm ci --silent --ignore-scripts
python3 -m venv .venv
.venv/bin/pip install --quiet --disable-pip-version-check -r requirements.txt
# The conformance suite's reference server is in the SDK's source package, and not in its wheel.
if [ ! -d .venv/mcp-2.4.1 ]; then
  .venv/bin/pip download --quiet --disable-pip-version-check --no-deps --no-binary mcp --dest .venv mcp==2.4.1
  tar -xzf .venv/mcp-2.4.1.tar.gz -C .venv
fi
cargo build --examples
cargo test --test peers "$@"
