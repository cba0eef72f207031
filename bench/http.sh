#!/usr/bin/env bash
# `record --url --listen` beside nginx as a plain proxy: `http.sh MCPREEL`. It needs nginx, wrk and two cores.
# The proxy has one core. wrk and the server, which is another nginx, share the other.
set -euo pipefail
mcpreel=$(realpath "$1")
HOME=$(mktemp -d)
cd "$HOME"
mkdir .mcpreel
echo "maxSize: 20GB" >.mcpreel/config.yaml
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "$HOME"' EXIT

start_nginx() {
  cat >"$1.conf" <<CONF
daemon off; master_process off; pid $1.pid; events { worker_connections 4096; }
http { access_log off; keepalive_requests 100000000; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .; $3 }
CONF
  taskset -c "$2" nginx -p . -e stderr -c "$1.conf" &
}
read -r server floor < <(python3 -c 'from socket import *; print(*[s.getsockname()[1] for s in [create_server(("127.0.0.1", 0)) for _ in "ab"]])')
answer='{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"It is 14 degrees in Oslo, with light rain."}]}}'
start_nginx server 1 "server { listen 127.0.0.1:$server; default_type application/json; return 200 '$answer'; }"
start_nginx floor 0 "upstream u { server 127.0.0.1:$server; keepalive 32; keepalive_requests 100000000; }
  server { listen 127.0.0.1:$floor; location / { proxy_pass http://u; proxy_http_version 1.1; proxy_set_header Connection ''; } }"
exec 3< <(exec taskset -c 0 "$mcpreel" record --url "http://127.0.0.1:$server/mcp" --listen 0 2>/dev/null)
proxy=$!
read -r url <&3

cat >post.lua <<'LUA'
wrk.method = "POST"
wrk.body = '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"weather","arguments":{"city":"Oslo"}}}'
wrk.headers["Content-Type"] = "application/json"
wrk.headers["Accept"] = "application/json, text/event-stream"
LUA
for _ in 1 2 3; do
  taskset -c 1 wrk -t1 -c16 -d10s -s post.lua "http://127.0.0.1:$floor/mcp" >>floor.txt
  taskset -c 1 wrk -t1 -c16 -d10s -s post.lua "$url" >>ours.txt
  # What is still queued must not take the core from nginx.
  sleep 1
done
kill "$proxy"
wait "$proxy"

median() { awk '/Requests.sec/ { print $2 }' "$1" | sort -n | sed -n 2p; }
awk -v floor="$(median floor.txt)" -v ours="$(median ours.txt)" 'BEGIN {
  printf "\n| | nginx | mcpreel | Ratio |\n|---|--:|--:|--:|\n| Requests a second | %d | %d | %.2f |\n", floor, ours, ours / floor }'
awk '/requests in/ { sum += $1 } /Non-2xx|Socket errors/ { print } END { print "\nOf the " sum " requests that wrk finished:" }' ours.txt
"$mcpreel" sql "SELECT (SELECT count(*) FROM calls) AS stored, sum(lost) AS lost FROM sessions"
