name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  install:
    runs-on: ubuntu-latest
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory '*'
      - run: scripts/test-install

  binary:
    runs-on: ubuntu-latest
    # The binary runs wherever glibc and libstdc++ are at least as new as this image's.
    container: rust:1.95-trixie
    steps:
      - uses: actions/checkout@v4
      - run: scripts/release
      - uses: actions/upload-artifact@v4
        with:
          name: archive
          path: target/dist/*.tar.gz*

  publish:
    needs: [install, binary]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: archive
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes ./*.tar.gz*
        env:
          GH_TOKEN: ${{ github.token }}
