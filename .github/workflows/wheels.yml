name: wheels

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: .ci/run

  wasm:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: make test-wasm
      - uses: actions/upload-artifact@v4
        with:
          name: wasm
          path: build/wasm

  free-threaded:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.14t"
      - run: make dist
      - name: Run the thread tests on the wheel
        run: |
          .venv/bin/pip install --group threads dist/*.whl
          .venv/bin/pytest tests/fit/test_threads.py tests/fit/test_concurrency.py
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-free-threaded
          path: dist/*.whl

  wheel:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, args: --zig --compatibility manylinux_2_28 --auditwheel check }
          - { runner: ubuntu-24.04-arm, args: --zig --compatibility manylinux_2_28 --auditwheel check }
          - { runner: macos-15, args: "" }
          - { runner: windows-2022, args: "" }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - name: Install OpenBLAS and the test tools
        run: |
          python -m pip install --upgrade "pip>=25.1"
          python -m pip install --group dist --group test
          python -c "import sys; print(f'PYO3_PYTHON={sys.executable}')" >> "$GITHUB_ENV"
          python tools/third_party_licences.py > LICENSE-THIRD-PARTY.txt
      - uses: PyO3/maturin-action@v1
        with:
          container: "off"
          args: --release --locked --out dist ${{ matrix.args }}
      - name: Test the wheel
        run: |
          python -m pip install dist/*.whl
          python -m pytest
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.runner }}
          path: dist

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - run: |
          python -m pip install dist/*.tar.gz
          python -c "import eigenpipe; eigenpipe.PCA(1).fit([[0, 1], [1, 0], [2, 2]])"
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist
