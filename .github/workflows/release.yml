# A tag builds the archives, wheels and npm packages, and attaches them to a draft release. Publishing them is by hand.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  build:
    strategy:
      matrix:
        include:
          - { platform: linux-x64, os: ubuntu-latest, target: x86_64-unknown-linux-gnu }
          - { platform: linux-arm64, os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { platform: darwin-x64, os: macos-latest, target: x86_64-apple-darwin }
          - { platform: darwin-arm64, os: macos-latest, target: aarch64-apple-darwin }
          - { platform: win32-x64, os: windows-latest, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      # On Linux it builds against an old glibc, so the one binary serves every package.
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          rust-toolchain: "1.95"
          manylinux: "2_28"
          args: --release --out wheels
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: wheels/*.whl

  release:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: built
      - run: packaging/assemble.sh built dist
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
