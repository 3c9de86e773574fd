name: Test

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

# The runners have no GPU and no CUDA Toolkit, so the scripts fetch NVIDIA's wheels.
jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - name: Add LLVM's packages, for the lint
        run: |
          curl -fsSL https://apt.llvm.org/llvm-snapshot.gpg.key | sudo tee /etc/apt/trusted.gpg.d/llvm.asc
          echo 'deb https://apt.llvm.org/noble/ llvm-toolchain-noble-22 main' | sudo tee /etc/apt/sources.list.d/llvm.list
      - run: .ci/run
      - uses: actions/upload-artifact@v4
        with:
          name: wheel
          path: build/dist/*.whl

  sanitizers:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        preset: [asan, ubsan, tsan]
    steps:
      - uses: actions/checkout@v4
      - run: scripts/sanitize ${{ matrix.preset }}

  toolkits:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        version: ["12.3", "12.9", "13"]
    steps:
      - uses: actions/checkout@v4
      - run: scripts/toolkits ${{ matrix.version }}

  demo:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: scripts/demo

  pip:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install -y --no-install-recommends g++ python3-dev python3-venv ca-certificates
      - run: python3 -m venv /opt/venv && /opt/venv/bin/pip install '.[cu13]'
      - run: /opt/venv/bin/kiln compile tests/package/consumer/kernels/scale.cu --arch sm_80,sm_90
