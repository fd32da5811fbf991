name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: Linters, and PostgreSQL 14, 15 and 18
            command: .ci/run
          - name: Every test on PostgreSQL 14 and 16
            command: make test PG=14,16
          - name: Every test on PostgreSQL 17 and 18
            command: make test PG=17,18
          - name: Packages
            command: scripts/require deb && make test ARGS=test/packages
    steps:
      - run: apt-get update && apt-get install -y bzip2 ca-certificates git make
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # test/packages builds the last release too
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: git config --global --add safe.directory '*'
      - run: ${{ matrix.command }}
