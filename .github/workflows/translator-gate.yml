# Checks a translator over its corpus in four shards. It runs only when another workflow calls it:
# copy it into the translator's repository and see docs/gating.md.
name: Translator gate

on:
  workflow_call:
    inputs:
      tools:
        description: An artifact that holds rjcheck, rj_dbt_translate and all that it needs beyond system packages
        type: string
        required: true
      extract:
        description: A script that writes the packaged extraction into the folder that it is given
        type: string
        required: true
      policy:
        description: The folder of the expected failures and expected rewrites
        type: string
        default: emulation/rocjitsu/tests/corpus/dbt

permissions:
  contents: read

jobs:
  shard:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    env:
      SHARD: ${{ matrix.shard }}
      EXTRACT: ${{ inputs.extract }}
      POLICY: ${{ inputs.policy }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: ${{ inputs.tools }}
          path: tools
      - name: Prepare the tools and the corpus
        run: |
          sudo apt-get update && sudo apt-get install -y libz3-4
          chmod +x tools/*
          "$EXTRACT" extraction
      - uses: actions/cache/restore@v4
        with:
          path: baseline.jsonl
          key: rjcheck-baseline-${{ github.event.pull_request.base.sha || github.event.before }}
      - uses: actions/cache/restore@v4
        with:
          path: verdict-cache
          key: rjcheck-${{ hashFiles('tools/rjcheck') }}-${{ matrix.shard }}-${{ github.run_id }}
          restore-keys: rjcheck-${{ hashFiles('tools/rjcheck') }}-${{ matrix.shard }}-
      - name: Check this shard
        env:
          SHARDS: ${{ strategy.job-total }}
        run: |
          ratchet=()
          if [ -f baseline.jsonl ]; then ratchet=(--baseline baseline.jsonl --ratchet); fi
          # Names all that the translator can run or load, so that no stale translation is reused.
          set -o pipefail
          build=$({ find -L tools -type f -exec sha256sum {} + && dpkg-query -W; } | sort | sha256sum)
          # The merge gives the verdict, so a shard fails only if it did not finish.
          tools/rjcheck corpus check extraction --translator tools/rj_dbt_translate \
            --expected-failures "$POLICY/gfx1250_b0_a0_expected_failures.json" \
            --expected-rewrites "$POLICY/gfx1250_b0_a0_expected_rewrites.json" \
            --cache verdict-cache --translator-id "$build" "${ratchet[@]}" \
            --shard "$SHARD/$SHARDS" --verdicts "shards/$SHARD.jsonl" ||
            test -f "shards/$SHARD.jsonl"
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: verdict-cache
          key: rjcheck-${{ hashFiles('tools/rjcheck') }}-${{ matrix.shard }}-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        with:
          name: rjcheck-shard-${{ matrix.shard }}
          path: shards
          overwrite: true

  merge:
    needs: shard
    # A skipped job would count as a passing check.
    if: always()
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: ${{ inputs.tools }}
          path: tools
      - uses: actions/download-artifact@v4
        with:
          pattern: rjcheck-shard-*
          path: shards
          merge-multiple: true
      - name: Prepare the tools
        run: |
          sudo apt-get update && sudo apt-get install -y libz3-4
          chmod +x tools/*
      - name: Merge the shards
        run: |
          tools/rjcheck corpus merge shards/*.jsonl --verdicts baseline.jsonl \
            --markdown "$GITHUB_STEP_SUMMARY" --junit report/junit.xml --html report/index.html
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: rjcheck-report
          path: report
          overwrite: true
      - uses: actions/cache/save@v4
        if: always() && github.event_name == 'push' && hashFiles('baseline.jsonl') != ''
        with:
          path: baseline.jsonl
          key: rjcheck-baseline-${{ github.sha }}
