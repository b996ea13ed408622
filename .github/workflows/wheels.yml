name: Wheels

on:
  push:
    tags: ["v*"]
  pull_request:
    paths: [.github/workflows/wheels.yml, Cargo.lock, pyproject.toml]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64, driver: intel }
          - { runner: ubuntu-24.04-arm, target: aarch64, driver: pocl }
          - { runner: macos-15, target: aarch64, driver: none }
          - { runner: macos-15-intel, target: x86_64, driver: none }
          - { runner: windows-2022, target: x64, driver: intel }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          args: --release --out dist
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.runner }}
          path: dist
      - name: Install the wheel
        run: |
          python -m pip install "$(echo dist/*.whl)[cpu]"
          granum --version
      - name: Install PoCL
        if: matrix.driver == 'pocl'
        run: sudo apt-get update && sudo apt-get install -y pocl-opencl-icd
      - name: Run the doctor and the demo
        if: matrix.driver != 'none'
        run: |
          granum doctor
          python examples/lennard_jones.py

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist
