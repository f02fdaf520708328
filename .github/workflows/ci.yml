name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    container:
      image: rust:1.95-bookworm
      # buildah needs to mount.
      options: --init --privileged
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          # cargo install cannot fetch from a shallow clone.
          fetch-depth: 0
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup component add clippy rustfmt
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - name: Run the checks, leaving out those that need the recorded data in ../shared
        run: .ci/run --without-shared

  long:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    container:
      image: rust:1.95-bookworm
      options: --init
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - name: Count 200 kills and ten million messages, and try the arm64 package
        run: .ci/run endurance arm64-package
