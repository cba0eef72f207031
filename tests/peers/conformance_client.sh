#!/usr/bin/env bash
# Does with mcpreel's commands what a scenario of the conformance suite asks of a client: `conformance_client.sh MCPREEL URL`.
set -euo pipefail
mcpreel=$1 url=$2 context=${MCP_CONFORMANCE_CONTEXT:-null}
HOME=$(mktemp -d)
trap 'rm -rf "$HOME"' EXIT
export MCPREEL_BROWSER="curl --silent --location"

run() { "$mcpreel" "$@" --url "$url" --protocol "$MCP_CONFORMANCE_PROTOCOL_VERSION"; }
given() { jq -r "$1 // empty" <<<"$context"; }
first() { "$mcpreel" request "$url" --method "$1/list" --protocol-era auto | jq -r ".$1[0].$2"; }

case $MCP_CONFORMANCE_SCENARIO in
  tools_call) run call add_numbers a=5 b=3 ;;
  elicitation-*) run call test_client_elicitation_defaults --accept ;;
  request-metadata) "$mcpreel" request "$url" --method tools/list --protocol-era modern ;;
  sse-retry) run call test_reconnection ;;
  http-standard-headers)
    run call "$(first tools name)"
    # shellcheck disable=SC2162 # This is not the shell's read.
    run read "$(first resources uri)"
    run prompt "$(first prompts name)"
    ;;
  http-custom-headers)
    jq -c '.toolCalls[]' <<<"$context" | while read -r call; do
      run call "$(jq -r .name <<<"$call")" --args "$(jq -c .arguments <<<"$call")"
    done
    ;;
  http-invalid-tool-headers) run call "$(first tools name)" region=us-west1 ;;
  sep-2322-*) for tool in echo_state unrelated no_state no_result_type; do run call "test_mrtr_$tool" --answer confirmed=true; done ;;
  auth/*)
    id=$(given .client_id)
    export MCPREEL_CLIENT_SECRET
    MCPREEL_CLIENT_SECRET=$(given .client_secret)
    case $MCP_CONFORMANCE_SCENARIO in
      auth/basic-cimd) run login --client-metadata-url https://conformance-test.local/client-metadata.json ;;
      auth/client-credentials-*) run login --client-id "$id" --client-credentials ;;
      *) [ -z "$id" ] || run login --client-id "$id" ;;
    esac
    run call test-tool
    ;;
  *) run inspect ;;
esac
