name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # The tests of file stamps mount images and overlays, which takes root and a privileged container.
    container:
      image: debian:12
      options: --privileged --init
    steps:
      - name: Install what checking out and micromamba need
        run: apt-get update && apt-get install -y bzip2 ca-certificates curl git
      - uses: actions/checkout@v4
      # ./dev takes SeaweedFS, the tests' S3 server, from conda-forge.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Lint and test
        run: |
          git config --global --add safe.directory "$PWD"
          .ci/run
