name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.14", "3.15"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y openssh-server tmux
      - if: runner.os == 'macOS'
        run: brew install tmux
      - run: python run.py list
      - if: runner.os != 'Windows'
        run: python run.py test
      # The same selection as in .ci/windows. The other tests need tmux or sshd, or take long.
      - if: runner.os == 'Windows'
        run: python run.py test -m "exe or not (real or slow)"

  lint:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: pip install -e '.[lint]'
      - run: ruff check . && ruff format --check . && lint-imports
      - run: for platform in linux darwin win32; do mypy --platform "$platform"; done
