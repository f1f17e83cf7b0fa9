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
