name: nightly

on:
  schedule:
    - cron: "23 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: requirements-dev.txt
      - run: make test-all
  fuzz:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: requirements-dev.txt
      - uses: actions/cache/restore@v5
        with:
          path: zerodim-report/corpus.jsonl
          key: corpus-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: corpus-
      - run: make run ARGS="--profile nightly --time 30m"
      # Saved by a step of its own, because the runs that add to the corpus are those that fail.
      - if: always()
        uses: actions/cache/save@v5
        with:
          path: zerodim-report/corpus.jsonl
          key: corpus-${{ github.run_id }}-${{ github.run_attempt }}
      - if: always() && hashFiles('zerodim-report/summary.md') != ''
        run: cat zerodim-report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: zerodim-report
          path: zerodim-report
