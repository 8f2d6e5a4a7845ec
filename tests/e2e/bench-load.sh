#!/usr/bin/env bash
# Each part of `make bench` at a tiny size. It checks the jobs itself; its figures don't matter here.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
bench=("$BUILD/bench/bench-load" "$BIN" "--folder=$TOP" --nodes=16 --users=8 --jobs=240 --queued=50
  --seconds=1 --watchers=3 --flood=300 --ahead=20 --min-job-age=1)

status=0
"${bench[@]}" >figures || status=$?
expect_output "$(grep -q MISSED figures && echo 3 || echo 0)" echo "$status"
expect_match '^  All [0-9]+ jobs are in the queue and the history, and none started twice' cat figures
expect_match '^  Each of 240 jobs ran once, and is in the history' cat figures
expect_output 2 grep -c '^  No command failed' figures
expect_output 'queue throughput queue throughput flat latency flood soak' \
  bash -c "grep -o '^[a-z]*' figures | xargs"
expect_output '' find "$TOP" -maxdepth 1 -name 'drover-bench-*'

expect_error 'is no part' "${bench[@]}" speed
expect_error '--nodes needs a number above 0' "${bench[@]}" --nodes=0
