# For a self-hosted runner with an NVIDIA card. Pull requests do not start it, since it would run
# their code on that machine.
name: GPU
on:
  workflow_dispatch:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  verify:
    runs-on: [self-hosted, gpu]
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    env:
      SHARD: ${{ matrix.shard }}/2
      TCSIM_REQUIRE_GPU: "1"
    steps:
      - uses: actions/checkout@v4
      - run: make
      - run: build/bin/tcsim fuzz --shard "$SHARD" --junit results/fuzz.xml --out results/counterexamples
      - run: make test-gpu
        if: matrix.shard == 1
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: results-${{ matrix.shard }}
          path: results
