#!/usr/bin/env bash
# Keeps one comment on the pull request up to date. With a read-only token, as on a fork, the job summary has to do.
set -euo pipefail
marker="<!-- mcpreel $(printf '%s' "$TOPIC" | git hash-object --stdin) -->"
issues=repos/$GITHUB_REPOSITORY/issues

# Usage: api PATH [CURL_OPTION…]
api() {
  curl -fsS -H "Authorization: Bearer $TOKEN" -H "Accept: application/vnd.github+json" "${@:2}" "$GITHUB_API_URL/$1"
}

# Anyone can write the marker, so the comment must also be from a bot, or from the token's own user.
own_comment() {
  local me page=1 comments id
  me=$(api user 2>/dev/null | jq -r .login) || me=
  while comments=$(api "$issues/$PULL_REQUEST/comments?per_page=100&page=$page") || return; do
    id=$(jq -r --arg marker "$marker" --arg me "$me" \
      'first(.[] | select((.user.type == "Bot" or .user.login == $me) and (.body | startswith($marker))) | .id)' <<<"$comments")
    if [ -n "$id" ] || [ "$(jq length <<<"$comments")" -lt 100 ]; then
      echo "$id"
      return
    fi
    page=$((page + 1))
  done
}

post() {
  local id method=POST path=$issues/$PULL_REQUEST/comments
  id=$(own_comment) || return
  [ -z "$id" ] || { method=PATCH && path=$issues/comments/$id; }
  jq -Rs --arg marker "$marker" '{body: ($marker + "\n" + .)}' <"$REPORT" |
    api "$path" -X "$method" -H "Content-Type: application/json" --data-binary @- -o /dev/null
}

post || echo "::notice::mcpreel could not comment, which needs the permission 'pull-requests: write'. The report is in the job summary."
