# The city server of examples/, so that `mcpreel test`, `diff` and `snapshot --check` need no arguments here.
stdio: cargo run --quiet --example city_server
snapshot: recordings/city.snapshot.json
# Long enough for a first build.
timeout: 10m
