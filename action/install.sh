#!/usr/bin/env bash
# `download` takes mcpreel from a release, or else gives a cache key. `build` builds it, unless the cache had it.
set -euo pipefail
root=$RUNNER_TEMP/mcpreel
mkdir -p "$root/bin"

if [ "$1" = build ]; then
  "$root/bin/mcpreel" --version 2>/dev/null || cargo install --locked --no-track --path "$GITHUB_ACTION_PATH" --root "$root"
  exit
fi

echo "$root/bin" >>"$GITHUB_PATH"
archive=$(echo "mcpreel-$RUNNER_OS-$RUNNER_ARCH.tar.gz" | tr '[:upper:]' '[:lower:]')
if curl -fsSL --retry 2 -o "$root/$archive" "$GITHUB_SERVER_URL/$REPOSITORY/releases/download/$VERSION/$archive"; then
  tar -xzf - -C "$root/bin" <"$root/$archive"
elif [ -n "${INPUT_VERSION-}" ]; then
  echo "::error::There is no release of the given version with $archive."
  exit 1
else
  echo "There is no release $VERSION with $archive, so mcpreel is built from source."
  source=$(cd "$GITHUB_ACTION_PATH" && find Cargo.toml Cargo.lock src -type f | sort | xargs cat | git hash-object --stdin)
  echo "cache-key=mcpreel-$RUNNER_OS-$RUNNER_ARCH-$source" >>"$GITHUB_OUTPUT"
fi
