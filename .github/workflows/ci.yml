name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
          init-shell: none
      - run: echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"
      - run: .ci/run

  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: scripts/release
      - name: Run the demo from the archive
        run: |
          tar -xzf dist/ferry_*_linux_amd64.tar.gz -C "$RUNNER_TEMP" --strip-components 1
          "$RUNNER_TEMP/ferry" demo --for 8s
      - name: Push and work a job under Compose
        env:
          FERRY_TOKEN: ci
        run: |
          docker compose up --build --wait
          docker compose exec -T ferry ferry push emails hello
          docker compose exec -T ferry ferry work emails --until-empty -- cat | grep -x hello
