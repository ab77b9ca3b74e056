name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    # A Debian image, since Ubuntu offers Chromium only as a snap.
    container:
      image: python:3.14
      options: --shm-size 1g
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - run: bash .ci/run

  # Installs the package as a user would, then fits, predicts and sweeps in worker processes.
  platforms:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: python -m pip install --constraint constraints.txt . pytest
      # conftest.py needs the development requirements and a fork server.
      - run: pytest --noconftest tests/test_platform.py
