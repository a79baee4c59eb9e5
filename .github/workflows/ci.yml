name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, node: 20 }
          - { os: ubuntu-latest, node: 24 }
          - { os: macos-latest, node: 24 }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
        # The upgrade test builds the last release from its commit.
        with:
          fetch-depth: 0
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      # conda-forge has what apt and Homebrew lack, such as MinIO.
      - uses: mamba-org/setup-micromamba@v2
      # With nobody to ask, the tests would not use sudo.
      - run: npm ci && npm run setup:tests -- --yes
      - run: .ci/run
