name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
      # .ci/run installs these only as root. The runner already has a browser.
      - run: sudo apt-get update && sudo apt-get install -y --no-install-recommends r-cran-jsonlite
      - run: bash .ci/run
      - run: . .venv/bin/activate && pip install pybind11 && bash .ci/tidy
