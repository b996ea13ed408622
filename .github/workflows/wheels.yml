name: Wheels

on:
  push:
    tags: ["v*"]
  pull_request:
    paths: [.github/workflows/wheels.yml, Cargo.lock, pyproject.toml, crates/runtime/**]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64 }
          - { runner: ubuntu-24.04-arm, target: aarch64 }
          - { runner: macos-15, target: aarch64 }
          - { runner: macos-15-intel, target: x86_64 }
          - { runner: windows-2022, target: x64 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      # Without its compiler the job must fail, not fall back to a driver or the interpreter.
      GRANUM_DEVICE: host
      # A folder that lists no driver. The doctor would fail if the runner had a broken one.
      OCL_ICD_VENDORS: dist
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
        run: python -m pip install dist/*.whl ml_dtypes pytest pytest-xdist scipy
      - name: Run the doctor and the demo
        run: |
          granum doctor
          python examples/lennard_jones.py
      - name: Run the kernel tests
        run: python -m pytest -q -n auto tests/kernels tests/system/test_host.py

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
