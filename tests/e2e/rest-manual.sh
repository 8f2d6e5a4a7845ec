#!/usr/bin/env bash
# The example in docs/rest.md submits, follows and cancels a job with curl alone, as it is written.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/e2e/lib/rest.sh
source "$HARNESS/rest.sh"
start_cluster
start_gateway

awk '/^```$/ { inside = 0 } inside; /^```bash$/ { inside = 1 }' "$HARNESS/../../../docs/rest.md" >example
API=$API timeout 100 bash example >shown
expect_output $'stream.ready\njob.submitted\njob.started\njob.ended' \
  sed -n '/job.changed/d; s/^event: //p' shown
expect_equal CANCELLED "$(tail -n 1 shown | jq -r '.jobs[0].state.current[0]')"
expect_output 'hello|00:05:00' sacct -S now-1day -nXP -o jobname,timelimit
