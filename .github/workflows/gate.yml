# The action, on the city server of this repository.
name: gate
on: pull_request

permissions:
  contents: read
  pull-requests: write

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: cargo build --example city_server
      - id: gate
        uses: ./
        with:
          recordings: recordings
      - run: echo "The exit code was ${{ steps.gate.outputs.exit-code }}."
