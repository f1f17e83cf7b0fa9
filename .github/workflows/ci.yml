name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    # Debian carries LLVM 22 and the oldest z3 that rjcheck supports.
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: bash .ci/run

  semver:
    runs-on: ubuntu-latest
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v4
        with:
          # The first release is the baseline.
          fetch-depth: 0
      # In a container the checkout belongs to another user.
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: scripts/semver
